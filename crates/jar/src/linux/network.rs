//! The jar's network: one loopback device on which every IPv4 address is local, so that whatever
//! a program sends arrives at the gateway's sockets or nowhere.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};

use belljar_sys::net::JAR_ADDRESS;
use belljar_sys::seccomp;
use libc::{BPF_ABS, BPF_B, BPF_H, BPF_IND, BPF_JEQ, BPF_LD, BPF_LDX, BPF_MSH, BPF_W};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, ipproto};

use super::filter::{jump, statement, verdict};
use crate::HOSTNAME;

/// Privileged, so that it takes no port that a jarred server could want.
pub(crate) const GATEWAY_PORT: u16 = 1;
pub(crate) const DNS_PORT: u16 = 53;
const LOOPBACK_DEVICE: u32 = 1;
/// How much of a packet a raw socket is given.
const HEADERS: u32 = 68;

/// The gateway's ends, all in the jar's network.
#[derive(Debug)]
pub struct Sockets {
    /// Tells the jar's network from any other.
    pub network: u64,
    pub listener: TcpListener,
    pub resolver: UdpSocket,
    /// A raw socket that sees the UDP, other than DNS, that was meant for the outside.
    pub datagrams: OwnedFd,
}

/// Returns the sockets in the order of [`Sockets`].
pub(crate) fn set_up() -> io::Result<[OwnedFd; 3]> {
    // Podman's filter refuses this, and the boundary does not depend on it.
    rustix::system::sethostname(HOSTNAME.as_bytes()).ok();
    configure_loopback()?;
    let listener = tcp_socket(false)?;
    net::bind(&listener, &SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, GATEWAY_PORT))?;
    net::listen(&listener, libc::SOMAXCONN)?;
    let resolver = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, DNS_PORT))?;
    Ok([listener, resolver.into(), outbound_datagrams()?])
}

pub(crate) fn tcp_socket(ipv6: bool) -> io::Result<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    Ok(net::socket_with(
        family,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?)
}

fn outbound_datagrams() -> io::Result<OwnedFd> {
    const DESTINATION_ADDRESS: u32 = 16;
    const DESTINATION_PORT: u32 = 2;
    let program = [
        statement(BPF_LD | BPF_B | BPF_ABS, DESTINATION_ADDRESS),
        jump(BPF_JEQ, Ipv4Addr::LOCALHOST.octets()[0].into(), 6, 0),
        statement(BPF_LD | BPF_W | BPF_ABS, DESTINATION_ADDRESS),
        jump(BPF_JEQ, JAR_ADDRESS.to_bits(), 4, 0),
        // Loads the length of the IP header, which the UDP header follows.
        statement(BPF_LDX | BPF_B | BPF_MSH, 0),
        statement(BPF_LD | BPF_H | BPF_IND, DESTINATION_PORT),
        jump(BPF_JEQ, DNS_PORT.into(), 1, 0),
        verdict(HEADERS),
        verdict(0),
    ];
    raw_socket(ipproto::UDP, &program)
}

/// Sees the resets with which the kernel answers a connection to an outside port that is not open.
pub(crate) fn knocks() -> io::Result<OwnedFd> {
    const SOURCE_ADDRESS: u32 = 12;
    const SEQUENCE: u32 = 4;
    const FLAGS: u32 = 13;
    const RESET_AND_ACKNOWLEDGE: u32 = 0x14;
    let program = [
        statement(BPF_LDX | BPF_B | BPF_MSH, 0),
        statement(BPF_LD | BPF_B | BPF_IND, FLAGS),
        jump(BPF_JEQ, RESET_AND_ACKNOWLEDGE, 0, 7),
        // Only the answer to a first packet has no sequence number.
        statement(BPF_LD | BPF_W | BPF_IND, SEQUENCE),
        jump(BPF_JEQ, 0, 0, 5),
        statement(BPF_LD | BPF_B | BPF_ABS, SOURCE_ADDRESS),
        jump(BPF_JEQ, Ipv4Addr::LOCALHOST.octets()[0].into(), 3, 0),
        statement(BPF_LD | BPF_W | BPF_ABS, SOURCE_ADDRESS),
        jump(BPF_JEQ, JAR_ADDRESS.to_bits(), 1, 0),
        verdict(HEADERS),
        verdict(0),
    ];
    raw_socket(ipproto::TCP, &program)
}

fn raw_socket(protocol: net::Protocol, filter: &[seccomp::Instruction]) -> io::Result<OwnedFd> {
    let socket = net::socket_with(
        AddressFamily::INET,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(protocol),
    )?;
    seccomp::filter_socket(socket.as_fd(), filter)?;
    Ok(socket)
}

/// `ip link set lo up; ip address add JAR_ADDRESS dev lo; ip route add local default dev lo`,
/// in the layouts of rtnetlink(7).
fn configure_loopback() -> io::Result<()> {
    let netlink =
        net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    let (device, own) = (LOOPBACK_DEVICE.to_ne_bytes(), JAR_ADDRESS.octets());
    let (inet, up) = (libc::AF_INET as u8, (libc::IFF_UP as u32).to_ne_bytes());
    let attribute = |kind: u16| {
        let ([a, b], [c, d]) = (8_u16.to_ne_bytes(), kind.to_ne_bytes());
        [a, b, c, d]
    };
    request(&netlink, libc::RTM_NEWLINK, &[[0; 4], device, up, up])?;
    let address = [[inet, 32, 0, libc::RT_SCOPE_UNIVERSE], device, attribute(libc::IFA_LOCAL), own];
    request(&netlink, libc::RTM_NEWADDR, &address)?;
    let route = [
        [inet, 0, 0, 0],
        [libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL],
        [0; 4],
        attribute(libc::RTA_OIF),
        device,
        attribute(libc::RTA_PREFSRC),
        own,
    ];
    request(&netlink, libc::RTM_NEWROUTE, &route)
}

fn request(netlink: &OwnedFd, kind: u16, words: &[[u8; 4]]) -> io::Result<()> {
    const HEADER: usize = size_of::<libc::nlmsghdr>();
    let body = words.as_flattened();
    let length = (HEADER + body.len()) as u32;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let message =
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body];
    net::send(netlink, &message.concat(), SendFlags::empty())?;
    let mut reply = [0; HEADER + 4];
    net::recv(netlink, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
