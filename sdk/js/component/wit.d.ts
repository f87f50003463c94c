// The engine makes a module of each interface that the world imports. The WIT files are their only description.
declare module "toolcrib:*";
declare module "wasi:*";
