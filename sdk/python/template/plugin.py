from toolcrib_sdk import Example, Plugin

plugin = Plugin("{{name}}", version="0.1.0", description="Greets people")


@plugin.tool(read_only=True, examples=[Example("Greet Ada", {"name": "Ada"}, result="Hello, Ada!")])
def greet(name: str) -> str:
    """Greets someone by name.

    Args:
        name: Who to greet.
    """
    return f"Hello, {name}!"
