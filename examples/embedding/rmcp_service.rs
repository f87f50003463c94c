//! Serves toolcrib on one of rmcp's transports: here, on stdin and stdout.

use std::error::Error;
use std::process::ExitCode;

use toolcrib::mcp::rmcp::ServiceExt;
use toolcrib::{Config, Server};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(status) = toolcrib::run_as_helper() {
        return Ok(status);
    }
    serve()?;
    Ok(ExitCode::SUCCESS)
}

#[tokio::main]
async fn serve() -> Result<(), Box<dyn Error>> {
    let server = Server::new(Config::of_user()?)?;
    let running = server.rmcp_service()?.serve((tokio::io::stdin(), tokio::io::stdout())).await?;
    running.waiting().await?;
    server.close().await;
    Ok(())
}
