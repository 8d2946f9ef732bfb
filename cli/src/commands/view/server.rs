//! The live page's server: two resources, for one user's browser.
//!
//! It listens on loopback only. Other users of the machine can reach that, so each path starts with a random
//! token. A web site can point its own name at loopback, so the `Host` must be a loopback name too.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::page;

const MAX_REQUEST_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const MAX_CLIENTS: usize = 32;
/// The time that a client has to send all of its request, and then to take each part of the answer.
const PATIENCE: Duration = Duration::from_secs(5);
const HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// A running server. Its threads last as long as the process.
pub struct Server {
    port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    token: String,
    offer: Mutex<Offer>,
}

#[derive(Clone)]
struct Offer {
    update: Arc<[u8]>,
    /// How many updates came before this one.
    number: u64,
    /// The number of the latest update that was sent to any page.
    delivered: Option<u64>,
}

impl Shared {
    fn offer(&self) -> MutexGuard<'_, Offer> {
        self.offer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Page,
    Update,
    Refusal(&'static str),
}

impl Server {
    /// Listens on this port, or any free one if it is 0.
    pub fn start(port: u16, update: Vec<u8>) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        let offer = Mutex::new(Offer { update: update.into(), number: 0, delivered: None });
        let shared = Arc::new(Shared { token, offer });
        let server = Server { port: listener.local_addr()?.port(), shared: shared.clone() };
        thread::Builder::new().spawn(move || accept(&listener, &shared))?;
        Ok(server)
    }

    /// The page's address.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.shared.token)
    }

    /// Replaces what the page gets when it next asks.
    pub fn publish(&self, update: Vec<u8>) {
        let mut offer = self.shared.offer();
        (offer.update, offer.number) = (update.into(), offer.number + 1);
    }

    /// Whether some page has had an update, and none has had the latest.
    pub fn is_page_behind(&self) -> bool {
        let offer = self.shared.offer();
        offer.delivered.is_some_and(|delivered| delivered < offer.number)
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for stream in listener.incoming() {
        // Each client's thread holds one reference. A client over the limit is dropped, which closes it.
        match stream {
            Ok(stream) if Arc::strong_count(shared) <= MAX_CLIENTS => {
                let shared = shared.clone();
                let _ = thread::Builder::new().spawn(move || serve(stream, &shared));
            }
            Ok(_) => {}
            Err(_) => thread::sleep(Duration::from_millis(100)),
        }
    }
}

fn serve(mut stream: TcpStream, shared: &Shared) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let (mut request, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    let answer = loop {
        length += read_before(&mut stream, &mut request[length..], deadline)?;
        if let Some(answer) = judge(&request[..length], &shared.token) {
            break answer;
        }
    };
    let Offer { update, number, .. } = shared.offer().clone();
    let (status, kind, body): (_, _, Arc<[u8]>) = match answer {
        Answer::Page => ("200 OK", "text/html; charset=utf-8", page::live().into_bytes().into()),
        Answer::Update => ("200 OK", "application/gzip", update),
        Answer::Refusal(status) => (status, "text/plain", status.as_bytes().into()),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nConnection: close\r\n\
         Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
         Cross-Origin-Resource-Policy: same-origin\r\nContent-Security-Policy: frame-ancestors 'none'\r\n\r\n",
        body.len()
    );
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(head.as_bytes())?;
    stream.write_all(&body)?;
    if answer == Answer::Update {
        let mut offer = shared.offer();
        offer.delivered = offer.delivered.max(Some(number));
    }
    // Closing with input unread would reset the connection, and the client might lose the answer.
    stream.shutdown(Shutdown::Write)?;
    while read_before(&mut stream, &mut request, deadline).is_ok() {}
    Ok(())
}

/// Reads at least one byte.
fn read_before(stream: &mut TcpStream, buffer: &mut [u8], deadline: Instant) -> io::Result<usize> {
    // A timeout of zero is an error, as is wanted here.
    stream.set_read_timeout(Some(deadline.saturating_duration_since(Instant::now())))?;
    match stream.read(buffer)? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        length => Ok(length),
    }
}

/// The answer to a request, or `None` if more of it must be read first.
fn judge(bytes: &[u8], token: &str) -> Option<Answer> {
    const TOO_LARGE: Answer = Answer::Refusal("431 Request Header Fields Too Large");
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match request.parse(bytes) {
        Ok(httparse::Status::Complete(_)) => {}
        Ok(httparse::Status::Partial) => return (bytes.len() >= MAX_REQUEST_BYTES).then_some(TOO_LARGE),
        Err(httparse::Error::TooManyHeaders) => return Some(TOO_LARGE),
        Err(_) => return Some(Answer::Refusal("400 Bad Request")),
    }
    let values = |name: &'static str| {
        request
            .headers
            .iter()
            .filter(move |header| header.name.eq_ignore_ascii_case(name))
            .map(|header| header.value)
    };
    let has_body =
        values("transfer-encoding").next().is_some() || values("content-length").any(|size| size != b"0");
    let is_local = matches!(values("host").collect::<Vec<_>>()[..], [host] if is_loopback(host));
    let (given, resource) =
        request.path.and_then(|path| path.strip_prefix('/')?.split_once('/')).unwrap_or_default();
    Some(match resource {
        _ if !is_local || !is_same(given, token) => Answer::Refusal("403 Forbidden"),
        _ if request.method != Some("GET") => Answer::Refusal("405 Method Not Allowed"),
        _ if has_body => Answer::Refusal("413 Content Too Large"),
        "" => Answer::Page,
        "update" => Answer::Update,
        _ => Answer::Refusal("404 Not Found"),
    })
}

/// Any port will do, since `ssh -L` may forward another.
fn is_loopback(host: &[u8]) -> bool {
    HOSTS.iter().filter_map(|name| host.strip_prefix(name.as_bytes())).any(|rest| match rest {
        [b':', port @ ..] => port.iter().all(u8::is_ascii_digit),
        rest => rest.is_empty(),
    })
}

/// Compares in a time that does not tell how much was right.
fn is_same(given: &str, token: &str) -> bool {
    let differences =
        given.bytes().zip(token.bytes()).fold(0, |seen, (a, b)| std::hint::black_box(seen | (a ^ b)));
    given.len() == token.len() && differences == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends a request, in which `TOKEN` stands for the token, and keeps its own side open.
    fn ask(server: &Server, request: &str) -> String {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port)).unwrap();
        stream.write_all(request.replace("TOKEN", &server.shared.token).as_bytes()).unwrap();
        io::read_to_string(stream).unwrap()
    }

    #[test]
    fn each_request_gets_its_status() {
        let server = Server::start(0, Vec::new()).unwrap();
        let endless = format!("GET /{}", "a".repeat(2 * MAX_REQUEST_BYTES));
        let crowded = format!("GET /TOKEN/ HTTP/1.1\r\n{}", "A: b\r\n".repeat(MAX_HEADERS + 1));
        for (request, status) in [
            ("GET /TOKEN/ HTTP/1.1\r\nHost: 127.0.0.1:80\r\n\r\n", "200"),
            ("GET /TOKEN/update HTTP/1.1\r\nhost: localhost:9000\r\n\r\n", "200"),
            ("GET /TOKEN/../update HTTP/1.1\r\nHost: localhost\r\n\r\n", "404"),
            ("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "403"),
            ("GET //update HTTP/1.1\r\nHost: localhost\r\n\r\n", "403"),
            ("GET /TOKEN0/ HTTP/1.1\r\nHost: localhost\r\n\r\n", "403"),
            ("GET /00000000000000000000000000000000/ HTTP/1.1\r\nHost: localhost\r\n\r\n", "403"),
            ("GET /TOKEN/ HTTP/1.1\r\n\r\n", "403"),
            ("GET /TOKEN/ HTTP/1.1\r\nHost: localhost.example\r\n\r\n", "403"),
            ("GET /TOKEN/ HTTP/1.1\r\nHost: localhost\r\nHost: site.example\r\n\r\n", "403"),
            ("POST /TOKEN/ HTTP/1.1\r\nHost: localhost\r\n\r\n", "405"),
            ("GET /TOKEN/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n", "413"),
            ("\u{16}\u{3}\u{1}", "400"),
            (&endless, "431"),
            (&crowded, "431"),
        ] {
            assert_eq!(ask(&server, request).split(' ').nth(1), Some(status), "{request:.60}");
        }
    }

    #[test]
    fn a_silent_client_holds_up_neither_updates_nor_others() {
        let server = Server::start(0, b"first".into()).unwrap();
        let silent = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port)).unwrap();
        server.publish(b"second".into());
        let answer = ask(&server, "GET /TOKEN/update HTTP/1.1\r\nHost: localhost\r\n\r\n");
        assert_eq!(answer.split_once("\r\n\r\n").unwrap().1, "second");
        // A server that had to drop it first would have closed it.
        silent.set_nonblocking(true).unwrap();
        assert_eq!(silent.peek(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }

    #[test]
    fn a_page_is_behind_until_it_has_had_the_latest_update() {
        let server = Server::start(0, Vec::new()).unwrap();
        let fetch = || ask(&server, "GET /TOKEN/update HTTP/1.1\r\nHost: localhost\r\n\r\n");
        server.publish(Vec::new());
        assert!(!server.is_page_behind());
        fetch();
        server.publish(Vec::new());
        assert!(server.is_page_behind());
        fetch();
        assert!(!server.is_page_behind());
    }

    #[test]
    fn each_server_has_its_own_token() {
        let [first, second] = [0, 0].map(|port| Server::start(port, Vec::new()).unwrap());
        assert_ne!(first.shared.token, second.shared.token);
    }
}
