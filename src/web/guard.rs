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
    // With `no-store`, going back to the playground's result would ask to send the form again.
    ("cache-control", "private, no-cache"),
];

pub async fn guard(State(hosts): State<Arc<[String]>>, request: Request, next: Next) -> Response {
    if !is_our_host(header(&request, "host").unwrap_or_default(), &hosts) {
        let text = "Open these pages through localhost or an IP address, or add this host name to FIRSTLOOK_ADMIN_HOSTS.\n";
        return (StatusCode::FORBIDDEN, text).into_response();
    }
    if !request.method().is_safe() && !is_same_origin(&request) {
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

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Another site can point its own name at this machine, and would then count as the same origin.
fn is_our_host(host: &str, hosts: &[String]) -> bool {
    let Ok(authority) = host.parse::<Authority>() else {
        return false;
    };
    let name = authority.host();
    let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    name == "localhost" || is_address || crate::text::has_name(hosts, name)
}

fn is_same_origin(request: &Request) -> bool {
    if let Some(site) = header(request, "sec-fetch-site") {
        return matches!(site, "same-origin" | "none");
    }
    match header(request, "origin") {
        Some(origin) => origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == header(request, "host")),
        // Browsers send one of the two.
        None => true,
    }
}
