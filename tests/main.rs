//! Tests through the front door: the real binary, real components and real MCP clients.
#![cfg(unix)]

mod harness;

mod architecture;
mod authoring;
mod bridging;
mod calls;
mod catalogue;
mod chains;
mod cli;
mod client_files;
mod config;
mod confirmation;
mod conformance;
mod containers;
mod direct;
mod docs;
mod executors;
mod fetch;
mod files;
mod folders;
mod grants;
mod http;
mod instances;
mod library;
mod limits;
mod loading;
mod mcp_client;
mod nesting;
mod oauth;
mod official_clients;
mod openapi;
mod plain;
mod real_servers;
mod remote;
mod resuming;
mod scripts;
mod sdks;
mod serving;
mod sharing;
mod skills;
mod stdio;
mod supervision;
mod toolsets;
mod upstreams;
