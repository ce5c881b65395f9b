//! An HTTP proxy on loopback that lists the requests that it gets, and fails those that it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub target: String,
}

#[derive(Clone, Copy)]
pub enum Treatment {
    Pass,
    Delay(Duration),
    /// With a status and the code of an error. Like S3's, the reply repeats the request's headers.
    Refuse(u16, &'static str),
    /// The request takes effect, and the connection closes.
    LoseReply,
    /// The connection closes before the last byte.
    CutReply,
}

type Policy = Box<dyn FnMut(&Request) -> Treatment + Send>;

pub struct Proxy {
    pub endpoint: String,
    state: Arc<Mutex<(Vec<Request>, Policy)>>,
}

impl Proxy {
    /// Without a server behind it, it can only refuse.
    pub fn start(server: Option<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new((Vec::new(), Box::new(|_: &Request| Treatment::Pass) as Policy)));
        let proxy = Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), state: state.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (state, server) = (state.clone(), server.clone());
                std::thread::spawn(move || serve(&client, server.as_deref(), &state));
            }
        });
        proxy
    }

    pub fn treat(&self, policy: impl FnMut(&Request) -> Treatment + Send + 'static) {
        self.state.lock().unwrap().1 = Box::new(policy);
    }

    /// Gives the next so many requests that are `chosen` this treatment.
    pub fn treat_next(&self, mut count: usize, chosen: fn(&Request) -> bool, treatment: Treatment) {
        self.treat(move |request| match count > 0 && chosen(request) {
            true => (count -= 1, treatment).1,
            false => Treatment::Pass,
        });
    }

    /// Since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().unwrap().0)
    }
}

/// The head of a message, changed to close its connection, and the length of the body if it gives one.
fn read_head(reader: &mut impl BufRead) -> io::Result<(String, Option<usize>)> {
    let (mut head, mut length) = (String::new(), None);
    for line in reader.lines() {
        let line = line?;
        match line.to_lowercase().split_once(": ") {
            None if line.is_empty() => return Ok((head + "connection: close\r\n\r\n", length)),
            Some(("connection", _)) => continue,
            Some(("content-length", value)) => length = value.parse().ok(),
            _ => {}
        }
        head += &format!("{line}\r\n");
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// Serves one request, so that a reply ends with its connection.
fn serve(mut client: &TcpStream, server: Option<&str>, state: &Mutex<(Vec<Request>, Policy)>) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let (head, length) = read_head(&mut reader)?;
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let mut words = head.split(' ').map(str::to_owned);
    let request = Request { method: words.next().unwrap(), target: words.next().unwrap() };
    let treatment = {
        let (requests, policy) = &mut *state.lock().unwrap();
        requests.push(request.clone());
        policy(&request)
    };
    match treatment {
        Treatment::Delay(delay) => std::thread::sleep(delay),
        Treatment::Refuse(status, code) => {
            let error = format!("<Error><Code>{code}</Code><CanonicalRequest>{head}</CanonicalRequest></Error>");
            let length = error.len();
            return write!(
                client,
                "HTTP/1.1 {status} No\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{error}"
            );
        }
        _ => {}
    }
    let mut server = BufReader::new(TcpStream::connect(server.ok_or(io::ErrorKind::NotConnected)?)?);
    server.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
    let (head, length) = read_head(&mut server)?;
    let (mut reply, length) = (head.into_bytes(), if request.method == "HEAD" { Some(0) } else { length });
    server.take(length.map_or(u64::MAX, |length| length as u64)).read_to_end(&mut reply)?;
    match treatment {
        Treatment::LoseReply => Ok(()),
        Treatment::CutReply => client.write_all(&reply[..reply.len() - 1]),
        _ => client.write_all(&reply),
    }
}
