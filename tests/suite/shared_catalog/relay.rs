//! Stands between a database and PostgreSQL, and fails as a network does.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// Nothing passes on the connections that exist, and nobody is told.
    Silence,
    /// The next commit reaches the server only after its sender has been cut off.
    LateCommit,
    /// The next commit never does.
    LostCommit,
}

#[derive(Default)]
struct State {
    fault: Fault,
    sockets: Vec<TcpStream>,
}

pub struct Relay {
    /// The catalog's URL, by way of this.
    pub url: String,
    state: Arc<Mutex<State>>,
    door: Arc<Mutex<()>>,
}

impl Relay {
    pub fn before(catalog: &str) -> Self {
        let server = catalog.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = catalog.replace(&server, &listener.local_addr().unwrap().to_string());
        let state = Arc::<Mutex<State>>::default();
        let door = Arc::<Mutex<()>>::default();
        let (shared, entry) = (state.clone(), door.clone());
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                drop(entry.lock());
                let server = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    to.set_nodelay(true).unwrap();
                    shared.lock().unwrap().sockets.push(from.try_clone().unwrap());
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    std::thread::spawn(move || pass(from, to, &state));
                }
            }
        });
        Self { url, state, door }
    }

    pub fn inject(&self, fault: Fault) {
        self.state.lock().unwrap().fault = fault;
    }

    /// Closes every connection, and lets new ones through.
    pub fn cut(&self) {
        let state = std::mem::take(&mut *self.state.lock().unwrap());
        state.sockets.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
    }

    pub fn hold_new_connections<T>(&self, during: impl FnOnce() -> T) -> T {
        let _shut = self.door.lock();
        during()
    }

    pub fn has_struck(&self) -> bool {
        self.state.lock().unwrap().fault == Fault::None
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    let mut buffer = [0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let (bytes, mut state) = (&buffer[..length], state.lock().unwrap());
        match state.fault {
            Fault::Silence => {}
            Fault::LateCommit | Fault::LostCommit if bytes.ends_with(b"; COMMIT\0") => {
                _ = from.shutdown(Shutdown::Both);
                if std::mem::take(&mut state.fault) == Fault::LateCommit {
                    to.write_all(bytes).unwrap();
                }
                break;
            }
            _ => {
                drop(state);
                _ = to.write_all(bytes);
            }
        }
    }
    _ = to.shutdown(Shutdown::Write);
}
