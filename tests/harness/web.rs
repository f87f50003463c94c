use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

/// An HTTP server on loopback that remembers what it was asked.
pub struct Web {
    pub port: u16,
    /// `http://127.0.0.1:PORT`.
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Debug, Clone)]
pub struct Request {
    /// The method and the target: `GET /a?b`.
    pub line: String,
    /// By name, in lower case. Repeats are joined with commas.
    pub headers: HashMap<String, String>,
    pub body: String,
    /// Tells one connection from another.
    pub connection: usize,
}

/// The bytes of a response.
pub fn respond(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    [
        format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.as_ref().len()).as_bytes(),
        body.as_ref(),
    ]
    .concat()
}

type Answer = dyn Fn(&Request) -> Vec<u8> + Send + Sync;

impl Web {
    pub fn new(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::start(None, Arc::new(answer))
    }

    /// Answers everything with `ok`.
    pub fn agreeable() -> Self {
        Self::new(|_| respond(200, &[], "ok"))
    }

    /// The same over TLS, with the PEM of a certificate for `name`. If `is_proxy`, each connection
    /// starts with a `CONNECT`, and it then plays the server too.
    pub fn secure(name: &str, is_proxy: bool) -> (Self, String) {
        let rcgen::CertifiedKey { cert, signing_key } = rcgen::generate_simple_self_signed([name.into()]).unwrap();
        let key = signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "the product has only this provider")]
        let config =
            rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(vec![cert.der().clone()], key);
        (
            Self::start(Some((Arc::new(config.unwrap()), is_proxy)), Arc::new(|_: &Request| respond(200, &[], "ok"))),
            cert.pem(),
        )
    }

    fn start(tls: Option<(Arc<rustls::ServerConfig>, bool)>, answer: Arc<Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, requests) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<_>>>::default());
        let seen = requests.clone();
        thread::spawn(move || {
            for (connection, mut stream) in listener.incoming().flatten().enumerate() {
                let (tls, answer, seen) = (tls.clone(), answer.clone(), seen.clone());
                let exchange = move |stream: &mut dyn Duplex, answer: &Answer| {
                    let request = read(&mut BufReader::new(&mut *stream), connection)?;
                    seen.lock().unwrap().push(request.clone());
                    stream.write_all(&answer(&request)).ok().filter(|()| !request.line.ends_with("/hang-up"))
                };
                thread::spawn(move || {
                    stream.set_nodelay(true).unwrap();
                    let mut stream: Box<dyn Duplex> = match tls {
                        Some((config, is_proxy)) => {
                            is_proxy.then(|| exchange(&mut stream, &|_| b"HTTP/1.1 200 X\r\n\r\n".into()));
                            Box::new(rustls::StreamOwned::new(rustls::ServerConnection::new(config).unwrap(), stream))
                        }
                        None => Box::new(stream),
                    };
                    while exchange(&mut *stream, &*answer).is_some() {}
                });
            }
        });
        Self { port, origin: format!("http://127.0.0.1:{port}"), requests }
    }

    /// What it has been asked since the last time.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// The one request since the last time.
    #[track_caller]
    pub fn only(&self) -> Request {
        let [request] = self.take().try_into().unwrap();
        request
    }
}

trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

fn read(stream: &mut impl BufRead, connection: usize) -> Option<Request> {
    let mut head = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = head.next()?.trim_end_matches(" HTTP/1.1").into();
    let mut headers = HashMap::<_, String>::new();
    for line in head {
        let (name, value) = line.split_once(": ")?;
        headers.entry(name.to_ascii_lowercase()).and_modify(|it| it.extend([", ", value])).or_insert(value.into());
    }
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;
    Some(Request { line, headers, body: String::from_utf8_lossy(&body).into(), connection })
}
