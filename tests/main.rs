//! Tests through the front door: the real binary, real components and real MCP clients.
#![cfg(unix)]

mod harness;

mod architecture;
mod calls;
mod catalogue;
mod cli;
mod config;
mod docs;
mod folders;
mod library;
mod limits;
mod loading;
mod official_clients;
mod plain;
mod stdio;
