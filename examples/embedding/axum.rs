//! Mounts the server in an axum app that has routes of its own.

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use toolcrib::{Config, Server};

async fn front_page(State(server): State<Arc<Server>>) -> String {
    server.tools().await.iter().map(|tool| format!("{}\n", tool.id)).collect()
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    toolcrib::run_as_helper().map_or_else(serve, Ok)
}

#[tokio::main]
async fn serve() -> Result<ExitCode, Box<dyn Error>> {
    let server = Arc::new(Server::new(Config::of_user()?)?);
    let app = Router::new().route("/", get(front_page)).fallback_service(server.handler()?).with_state(server);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    axum::serve(listener, app).await?;
    Ok(ExitCode::SUCCESS)
}
