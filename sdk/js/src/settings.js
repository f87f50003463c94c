// What the operator has set.
import { host } from "./host.js";
import { json } from "./json.js";
import { validate } from "./validate.js";

/** @type {typeof import("../index.js").config} */
export const config = (schema) => validate(schema, json.parse(host().config()), "config");

/** @type {typeof import("../index.js").env} */
export const env = (name) => host().env(name);
