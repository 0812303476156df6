//! Keeps other sites that are open in the same browser away from the pages, which have no login.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderValue, StatusCode, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn guard(State(hosts): State<Arc<[String]>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = header("host").unwrap_or_default();
    // Another site can point its own name at this machine, and would then count as the same origin.
    let is_our_name = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name == "localhost"
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || crate::text::has_name(&*hosts, name)
    });
    if !is_our_name {
        return (
            StatusCode::FORBIDDEN,
            "These pages answer to localhost, to addresses, and to FIRSTLOOK_ADMIN_HOSTS.\n",
        )
            .into_response();
    }
    let is_same_origin = match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, origin)| origin == host),
        (None, None) => true,
    };
    if !is_same_origin && !request.method().is_safe() {
        return (StatusCode::FORBIDDEN, "Another site may not post here.\n").into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
