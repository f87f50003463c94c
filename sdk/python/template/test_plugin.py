import sys
import unittest

# toolcrib puts the SDK and the packages of requirements.txt here.
sys.path[:0] = [".toolcrib/sdk/src", ".toolcrib/packages"]

from toolcrib_sdk import testing

from plugin import plugin


class PluginTest(unittest.TestCase):
    def test_the_examples_are_true(self) -> None:
        testing.check_examples(plugin)

    def test_it_greets_by_name(self) -> None:
        self.assertEqual(testing.call(plugin, "greet", {"name": "Grace"}), "Hello, Grace!")
