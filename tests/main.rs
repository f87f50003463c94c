//! Tests through the front door: the real binary, real components and real MCP clients.
#![cfg(unix)]

mod harness;

mod architecture;
mod calls;
mod catalogue;
mod cli;
mod config;
mod docs;
mod fetch;
mod files;
mod folders;
mod grants;
mod http;
mod instances;
mod library;
mod limits;
mod loading;
mod nesting;
mod official_clients;
mod openapi;
mod plain;
mod stdio;
