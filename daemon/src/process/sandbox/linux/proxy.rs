//! The only way out of a run's own network: an HTTP proxy for the hosts that it lists, and a
//! forwarded port for each `localhost:PORT`. It does not open TLS.

use std::{
    collections::BTreeSet,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream, lookup_host},
    task::JoinSet,
    time::{sleep, timeout},
};
use url::{Position, Url};

use crate::{access::Host, lock};

/// Just above the ports that Linux hands out by itself.
const FIRST_PORT: u16 = 61_080;
const HEAD_LIMIT: usize = 64 << 10;
const HEADER_COUNT_LIMIT: usize = 200;
const CONNECTION_LIMIT: usize = 256;
const REFUSAL_LIMIT: usize = 20;
const DIAL_LIMIT: Duration = Duration::from_secs(30);

/// Dropping it closes its listeners and connections.
pub struct Proxy {
    rules: Arc<Rules>,
    _listeners: JoinSet<()>,
}

struct Rules {
    hosts: Vec<Host>,
    refused: Mutex<BTreeSet<String>>,
}

/// A request that was made to the proxy.
#[derive(Debug, PartialEq)]
struct Request {
    host: Host,
    /// For `CONNECT`, the client waits to hear that the tunnel is open.
    is_tunnel: bool,
    /// What to send to the host first.
    bytes: Vec<u8>,
}

/// The ports to listen on inside: the proxy's, then the forwarded ones. None without hosts.
pub fn ports(hosts: &[Host]) -> Vec<u16> {
    if hosts.is_empty() {
        return Vec::new();
    }
    let forwarded: BTreeSet<_> =
        hosts.iter().filter(|host| host.is_localhost()).filter_map(|host| host.port).collect();
    let own = (FIRST_PORT..=u16::MAX).find(|port| !forwarded.contains(port));
    own.into_iter().chain(forwarded).collect()
}

/// The variables that send programs to the proxy.
pub fn variables(hosts: &[Host]) -> Vec<(&'static str, String)> {
    let Some(port) = ports(hosts).first().copied() else { return Vec::new() };
    // With no port to forward, the user's `localhost` is reached through the proxy too.
    let has_all_of_localhost = hosts.iter().any(|host| host.is_localhost() && host.port.is_none());
    let direct = if has_all_of_localhost { "" } else { "localhost,127.0.0.1,::1" };
    let mut variables = vec![("NODE_USE_ENV_PROXY", "1".to_owned())];
    for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"] {
        variables.push((name, format!("http://127.0.0.1:{port}")));
    }
    variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, direct.to_owned())));
    variables
}

impl Proxy {
    /// `listeners` are on the [`ports`] of these hosts.
    pub fn serve(hosts: &[Host], listeners: Vec<OwnedFd>) -> io::Result<Self> {
        let rules = Arc::new(Rules { hosts: hosts.to_vec(), refused: Mutex::default() });
        let mut tasks = JoinSet::new();
        for (index, listener) in listeners.into_iter().enumerate() {
            let listener = std::net::TcpListener::from(listener);
            listener.set_nonblocking(true)?;
            let forwarded = if index == 0 { None } else { Some(listener.local_addr()?.port()) };
            tasks.spawn(accept(TcpListener::from_std(listener)?, forwarded, rules.clone()));
        }
        Ok(Self { rules, _listeners: tasks })
    }

    /// The hosts that the run asked for in vain.
    pub fn refused(&self) -> Vec<String> {
        lock(&self.rules.refused).iter().cloned().collect()
    }
}

async fn accept(listener: TcpListener, forwarded: Option<u16>, rules: Arc<Rules>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= CONNECTION_LIMIT {
            connections.join_next().await;
        }
        let Ok((client, _)) = listener.accept().await else {
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        match forwarded {
            Some(port) => connections.spawn(forward(client, port)),
            None => connections.spawn(relay(client, rules.clone())),
        };
    }
}

async fn forward(client: TcpStream, port: u16) -> io::Result<()> {
    join(client, dial(&loopback(port)).await?).await
}

async fn relay(mut client: TcpStream, rules: Arc<Rules>) -> io::Result<()> {
    let mut head = Vec::new();
    let request = loop {
        if client.read_buf(&mut head).await? == 0 {
            return Ok(());
        }
        match Request::parse(&head) {
            Ok(Some(request)) => break request,
            Ok(None) => {}
            Err(reason) => return refuse(client, "400 Bad Request", reason).await,
        }
    };
    let addresses = match rules.resolve(&request.host).await {
        Ok(addresses) => addresses,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            return refuse(client, "403 Forbidden", &error.to_string()).await;
        }
        Err(error) => return refuse(client, "502 Bad Gateway", &error.to_string()).await,
    };
    let mut server = match dial(&addresses).await {
        Ok(server) => server,
        Err(error) => return refuse(client, "502 Bad Gateway", &error.to_string()).await,
    };
    if request.is_tunnel {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    server.write_all(&request.bytes).await?;
    join(client, server).await
}

impl Rules {
    /// A name is resolved once, and those very addresses are dialled.
    async fn resolve(&self, host: &Host) -> io::Result<Vec<SocketAddr>> {
        if !self.hosts.iter().any(|listed| listed.covers(host)) {
            return Err(self.refusal(host.to_string()));
        }
        let port = host.port.unwrap_or_default();
        if host.is_localhost() {
            return Ok(loopback(port).to_vec());
        }
        if let Some(address) = host.address() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let is_listed = |address: &SocketAddr| {
            let literal = Host { name: address.ip().to_string(), port: Some(port) };
            self.hosts.iter().any(|listed| listed.covers(&literal))
        };
        let (allowed, private): (Vec<_>, Vec<_>) = lookup_host((host.name.as_str(), port))
            .await?
            .partition(|address| is_public(address.ip()) || is_listed(address));
        match private.first() {
            Some(address) if allowed.is_empty() => {
                Err(self.refusal(format!("{address} (the private address of {})", host.name)))
            }
            _ => Ok(allowed),
        }
    }

    fn refusal(&self, host: String) -> io::Error {
        let reason = format!("{host} is not in this tool's `access.network`");
        let mut refused = lock(&self.refused);
        if refused.len() < REFUSAL_LIMIT {
            refused.insert(host);
        }
        io::Error::new(io::ErrorKind::PermissionDenied, reason)
    }
}

impl Request {
    /// `None` until the whole head is there.
    fn parse(bytes: &[u8]) -> Result<Option<Self>, &'static str> {
        let mut headers = [httparse::EMPTY_HEADER; HEADER_COUNT_LIMIT];
        let mut head = httparse::Request::new(&mut headers);
        let length = match head.parse(bytes) {
            Ok(httparse::Status::Complete(length)) if length <= HEAD_LIMIT => length,
            Ok(httparse::Status::Partial) if bytes.len() < HEAD_LIMIT => return Ok(None),
            Ok(_) => return Err("the request's head is too long"),
            Err(httparse::Error::TooManyHeaders) => return Err("the request has too many headers"),
            Err(_) => return Err("this is not an HTTP request"),
        };
        let method = head.method.unwrap_or_default();
        let target = head.path.unwrap_or_default();
        let one_host = |text: &str| {
            let is_one = |host: &Host| host.port.is_some() && !host.name.contains('*');
            Host::parse(text).filter(is_one).ok_or("the request names no host and port")
        };
        if method == "CONNECT" {
            let host = one_host(target)?;
            return Ok(Some(Self { host, is_tunnel: true, bytes: bytes[length..].to_vec() }));
        }
        let url = Url::parse(target).ok().filter(|url| url.scheme() == "http");
        let url = url.ok_or("the proxy takes CONNECT, or a whole http:// URL")?;
        let port = url.port_or_known_default().unwrap_or_default();
        let host = one_host(&format!("{}:{port}", url.host_str().unwrap_or_default()))?;
        // One request for each connection, or the next could be meant for another host.
        let mut rewritten = format!(
            "{method} {} HTTP/1.{}\r\nHost: {}\r\nConnection: close\r\n",
            &url[Position::BeforePath..Position::AfterQuery],
            head.version.unwrap_or(1),
            &url[Position::BeforeHost..Position::AfterPort],
        )
        .into_bytes();
        for header in head.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            if name != "host" && name != "connection" && !name.starts_with("proxy-") {
                rewritten.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        rewritten.extend(b"\r\n".iter().chain(&bytes[length..]));
        Ok(Some(Self { host, is_tunnel: false, bytes: rewritten }))
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            let is_carrier_grade = first == 100 && (64..128).contains(&second);
            let is_reserved = first == 0 || first >= 224;
            !(address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || is_carrier_grade
                || is_reserved)
        }
        // NAT64 reaches the IPv4 address in the last 32 bits.
        IpAddr::V6(address) if address.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        // Only 2000::/3 is global unicast.
        IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
    }
}

fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

async fn dial(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    timeout(DIAL_LIMIT, TcpStream::connect(addresses)).await?
}

async fn join(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn refuse(mut client: TcpStream, status: &str, reason: &str) -> io::Result<()> {
    let body = format!("autohand: {reason}\n");
    let length = body.len();
    let reply =
        format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
    client.write_all(reply.as_bytes()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_request_goes_only_to_the_host_in_its_url() {
        let sent = b"POST http://Example.com/a?b HTTP/1.1\r\nHost: other.test\r\n\
            Proxy-Connection: keep-alive\r\nX: y\r\n\r\nbody";
        assert_eq!(Request::parse(&sent[..40]), Ok(None));
        let request = Request::parse(sent).unwrap().unwrap();
        assert_eq!(request.host.to_string(), "example.com:80");
        assert_eq!(
            String::from_utf8_lossy(&request.bytes),
            "POST /a?b HTTP/1.1\r\nHost: example.com\r\nConnection: close\r\nX: y\r\n\r\nbody"
        );
    }

    #[test]
    fn a_head_past_a_limit_is_refused_however_it_arrives() {
        let endless = format!("GET http://a/ HTTP/1.1\r\nX: {}", "y".repeat(HEAD_LIMIT));
        let many =
            format!("GET http://a/ HTTP/1.1\r\n{}", "X: y\r\n".repeat(HEADER_COUNT_LIMIT + 1));
        for (sent, reason) in [
            (format!("{endless}\r\n\r\n"), "the request's head is too long"),
            (endless, "the request's head is too long"),
            (many, "the request has too many headers"),
        ] {
            assert_eq!(Request::parse(sent.as_bytes()), Err(reason));
        }
    }

    #[test]
    fn a_request_that_names_no_one_host_is_refused() {
        for line in ["CONNECT a.test", "CONNECT *.a.test:443", "GET /", "GET ftp://a.test/", "\0"] {
            let sent = format!("{line} HTTP/1.1\r\n\r\n");
            assert!(Request::parse(sent.as_bytes()).is_err(), "{line}");
        }
    }

    #[test]
    fn only_global_addresses_are_public() {
        let private = "127.0.0.2 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 \
            :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.7", "2001:db8::1", "::ffff:203.0.113.7"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;
    use crate::fuzz::fuzz;

    /// What is passed on names the host that was checked and no other, however the bytes arrive.
    #[test]
    fn requests() {
        for seed in [
            "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\nhello",
            "POST http://u@A.test:81/a?b#c HTTP/1.1\r\nHost: b.test\r\nProxy-A: b\r\nX: y\r\n\r\nbody",
            "GET http://[2001:db8::1]/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
        ] {
            fuzz(seed, |text, random| {
                let Ok(Some(request)) = Request::parse(text.as_bytes()) else { return false };
                let start = &text.as_bytes()[..random.usize(..text.len())];
                assert!(Request::parse(start).unwrap().is_none_or(|one| one.host == request.host));
                assert_eq!(Host::parse(&request.host.to_string()).as_ref(), Some(&request.host));
                if !request.is_tunnel {
                    assert_eq!(hosts_named_in(&request.bytes), [request.host]);
                }
                true
            });
        }
    }

    fn hosts_named_in(bytes: &[u8]) -> Vec<Host> {
        let mut headers = [httparse::EMPTY_HEADER; HEADER_COUNT_LIMIT + 2];
        let mut head = httparse::Request::new(&mut headers);
        assert!(head.parse(bytes).unwrap().is_complete());
        let host_of = |header: &httparse::Header| {
            let host = Host::parse(str::from_utf8(header.value).unwrap()).unwrap();
            Host { port: host.port.or(Some(80)), ..host }
        };
        let named = head.headers.iter().filter(|header| header.name.eq_ignore_ascii_case("host"));
        named.map(host_of).collect()
    }
}
