//! HTTP clients that follow the caller's proxy and certificate settings, never the daemon's.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use reqwest::{Certificate, Client, NoProxy, Proxy, redirect::Policy};
use url::{Host, Url};

use crate::{
    caller::Environment,
    error::{Error, ErrorCode, Result},
    lock,
};

const CLIENT_LIMIT: usize = 16;

/// Shared between sessions, because loading root certificates and connecting take longer than all
/// the rest of a step.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<Settings, Client>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Settings {
    needs_roots: bool,
    proxy: Option<String>,
    no_proxy: Option<String>,
    certificates: Option<String>,
}

impl Clients {
    /// May read files.
    pub fn get(&self, url: &Url, env: &Environment) -> Result<Client> {
        let variable = |name: &str| {
            Some(env.get(&name.to_lowercase()).or_else(|| env.get(name))?.to_str()?.to_owned())
        };
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        let proxy = variable(&format!("{}_PROXY", url.scheme().to_uppercase()))
            .or_else(|| variable("ALL_PROXY"))
            .filter(|_| !is_local);
        let needs_roots = url.scheme() == "https" || proxy.is_some();
        let settings = Settings {
            needs_roots,
            proxy,
            no_proxy: variable("NO_PROXY"),
            certificates: variable("SSL_CERT_FILE").filter(|_| needs_roots),
        };
        if let Some(client) = lock(&self.0).get(&settings) {
            return Ok(client.clone());
        }
        let client = settings.build()?;
        let mut clients = lock(&self.0);
        if clients.len() >= CLIENT_LIMIT {
            clients.clear();
        }
        Ok(clients.entry(settings).or_insert(client).clone())
    }
}

impl Settings {
    fn build(&self) -> Result<Client> {
        let unusable = |what: &'static str| {
            move |_| Error::new(ErrorCode::InvalidConfig, format!("cannot use {what}"))
        };
        // A redirect would carry a key in a custom header to another host.
        let mut builder = Client::builder()
            .no_proxy()
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(15));
        if let Some(proxy) = &self.proxy {
            let proxy =
                Proxy::all(proxy).map_err(unusable("the proxy that the environment names"))?;
            builder = builder
                .proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        if let Some(file) = &self.certificates {
            builder = builder.tls_certs_only(
                Certificate::from_pem_bundle(&fs_err::read(file)?)
                    .map_err(unusable("SSL_CERT_FILE"))?,
            );
        } else if !self.needs_roots {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(unusable("the system's root certificates"))
    }
}
