//! The orderings that a test from outside cannot force, on loopback with a scripted supervisor.
#![cfg(test)]

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use belljar_event::{Body, Disconnect, Process, Refusal};
use belljar_gateway::{Authority, Gateway, Intent, Permit, Proxies, Supervisor};
use belljar_policy::network::{Host, Reach};

struct Script {
    server: TcpListener,
    model_line: bool,
    contained: AtomicBool,
    events: Mutex<Vec<Body>>,
}

impl Supervisor for Script {
    fn intent(&self, _: SocketAddr, _: SocketAddr) -> Option<Intent> {
        Some(Intent { address: self.server.local_addr().unwrap(), process: None })
    }
    fn process(&self, _: u32) -> Option<Process> {
        None
    }
    fn judge(&self, _: &Host, _: Option<u16>, _: Option<&Process>) -> Result<Permit, Refusal> {
        Ok(Permit { reach: Reach::Loopback, model_line: self.model_line })
    }
    fn contained(&self) -> bool {
        self.contained.load(SeqCst)
    }
    fn record(&self, body: Body) {
        self.events.lock().unwrap().push(body);
    }
    fn dial_jar(&self, _: SocketAddr) -> io::Result<TcpStream> {
        Err(ErrorKind::Unsupported.into())
    }
}

struct Rig {
    gateway: Gateway,
    script: Arc<Script>,
    address: SocketAddr,
}

impl Rig {
    fn new(model_line: bool) -> Self {
        let tcp = || TcpListener::bind("127.0.0.1:0").unwrap();
        let (contained, events) = Default::default();
        let script = Arc::new(Script { server: tcp(), model_line, contained, events });
        let (listener, proxies) = (tcp(), Proxies::from_variables(|_| None));
        let address = listener.local_addr().unwrap();
        let gateway = Gateway::start(proxies, Authority::new().unwrap(), script.clone()).unwrap();
        gateway.door().listen(listener).unwrap();
        Self { gateway, script, address }
    }

    /// The two ends of a connection that has carried one byte each way.
    fn open(&self) -> (TcpStream, TcpStream) {
        let client = TcpStream::connect(self.address).unwrap();
        let (server, _) = self.script.server.accept().unwrap();
        for (mut from, mut to) in [(&server, &client), (&client, &server)] {
            from.write_all(b"\0").unwrap();
            to.read_exact(&mut [0]).unwrap();
        }
        (client, server)
    }

    fn finish(self) -> Vec<Disconnect> {
        self.gateway.finish();
        let events = self.script.events.lock().unwrap();
        let ends = events.iter().filter_map(|body| match body {
            Body::Disconnect(end) => Some(end.clone()),
            _ => None,
        });
        ends.collect()
    }
}

fn rest(mut stream: &TcpStream) -> Result<Vec<u8>, ErrorKind> {
    let mut bytes = Vec::new();
    match stream.read_to_end(&mut bytes) {
        Err(error) if bytes.is_empty() => Err(error.kind()),
        _ => Ok(bytes),
    }
}

#[test]
fn the_gate_alone_stops_bytes_written_after_containment() {
    let rig = Rig::new(false);
    let (mut client, server) = rig.open();
    rig.script.contained.store(true, SeqCst);
    client.write_all(b"secret").unwrap();
    assert_eq!(rest(&server), Err(ErrorKind::ConnectionReset));
    let end = rig.finish().remove(0);
    assert_eq!((end.sent, end.withheld, end.cut), (1, 6, Some(Refusal::Contained)));
}

#[test]
fn a_cut_resets_both_ends_of_an_idle_connection() {
    let rig = Rig::new(false);
    let (client, server) = rig.open();
    rig.gateway.door().cut();
    assert_eq!(rest(&client), Err(ErrorKind::ConnectionReset));
    assert_eq!(rest(&server), Err(ErrorKind::ConnectionReset));
    assert_eq!(rig.finish()[0].cut, Some(Refusal::Contained));
}

#[test]
fn the_model_line_outlives_containment() {
    let rig = Rig::new(true);
    let (mut client, server) = rig.open();
    rig.script.contained.store(true, SeqCst);
    rig.gateway.door().cut();
    client.write_all(b"prompt").unwrap();
    drop(client);
    assert_eq!(rest(&server).unwrap(), b"prompt");
    assert_eq!(rig.finish()[0].cut, None);
}

#[test]
fn clients_that_wrote_and_left_are_served_before_the_end() {
    let rig = Rig::new(false);
    let script = rig.script.clone();
    for _ in 0..50 {
        TcpStream::connect(rig.address).unwrap().write_all(b"last words").unwrap();
    }
    assert_eq!(rig.finish().iter().map(|end| end.sent).collect::<Vec<_>>(), [10; 50]);
    for server in script.server.incoming().take(50) {
        assert_eq!(rest(&server.unwrap()).unwrap(), b"last words");
    }
}

#[test]
fn large_transfers_arrive_whole_after_a_half_close() {
    let rig = Rig::new(false);
    let data: Vec<u8> = (0..2_000_000u32).flat_map(u32::to_le_bytes).collect();
    // More at once than there are pipes, so that both ways of moving bytes are used.
    thread::scope(|scope| {
        for (mut client, mut server) in [(); 8].map(|()| rig.open()) {
            let data = &data;
            scope.spawn(move || server.write_all(&rest(&server).unwrap()).unwrap());
            scope.spawn(move || {
                client.write_all(data).unwrap();
                client.shutdown(Shutdown::Write).unwrap();
                assert!(rest(&client).unwrap() == *data);
            });
        }
    });
    let counts: Vec<_> = rig.finish().iter().map(|end| (end.sent, end.received)).collect();
    assert_eq!(counts, [(8_000_001, 8_000_001); 8]);
}
