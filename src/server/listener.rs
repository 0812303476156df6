//! Accepts connections, and drops those that stall.

use std::time::Duration;

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long a client has for a request's headers, and again for its body. GitHub itself gives up after 10 s.
pub const CLIENT_PATIENCE: Duration = Duration::from_secs(20);
/// The most that one connection holds before a handler takes it, which is also the limit for headers.
const CONNECTION_BUFFER: usize = 64 * 1024;

/// Serves until told to stop, then lets the requests under way finish.
pub async fn answer_requests(mut listener: TcpListener, router: Router, stop: CancellationToken) {
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new());
    http.header_read_timeout(CLIENT_PATIENCE);
    http.max_buf_size(CONNECTION_BUFFER);
    // axum's `accept` waits out errors, such as too many open files.
    while let Some((stream, _)) = stop
        .run_until_cancelled(Listener::accept(&mut listener))
        .await
    {
        stream.set_nodelay(true).ok();
        let connection = http.serve_connection(
            TokioIo::new(stream),
            TowerToHyperService::new(router.clone()),
        );
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    connections.shutdown().await;
}
