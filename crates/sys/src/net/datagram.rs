//! One UDP socket that answers for many addresses.

use std::ffi::c_int;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::AsRawFd;
use std::{io, mem};

use crate::checked;

/// The two ends of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    pub peer: SocketAddrV4,
    /// The address that the peer sent to, and from which it expects the reply.
    pub local: Ipv4Addr,
}

/// Prepares an IPv4 socket for [`receive`].
pub fn note_destinations(socket: &impl AsRawFd) -> io::Result<()> {
    let on: c_int = 1;
    let (value, length) = ((&raw const on).cast(), size_of::<c_int>() as libc::socklen_t);
    // SAFETY: `value` points to `length` readable bytes.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::IPPROTO_IP, libc::IP_PKTINFO, value, length)
    })
    .map(drop)
}

pub fn receive(socket: &impl AsRawFd, buffer: &mut [u8]) -> io::Result<(usize, Exchange)> {
    let mut envelope =
        Envelope::new(SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0), Ipv4Addr::LOCALHOST);
    let mut data = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: the header points only into `envelope` and `buffer`, with their true lengths.
    let length = unsafe { libc::recvmsg(socket.as_raw_fd(), &mut envelope.header(&mut data), 0) };
    let length = checked(length)?.cast_unsigned();
    let address = |address: libc::in_addr| Ipv4Addr::from(u32::from_be(address.s_addr));
    let Envelope { peer, control } = envelope;
    let peer = SocketAddrV4::new(address(peer.sin_addr), u16::from_be(peer.sin_port));
    Ok((length, Exchange { peer, local: address(control.info.ipi_spec_dst) }))
}

/// Answers from the address that was asked, as a connected client requires.
pub fn reply(socket: &impl AsRawFd, bytes: &[u8], exchange: Exchange) -> io::Result<()> {
    let mut envelope = Envelope::new(exchange.peer, exchange.local);
    let mut data = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    // SAFETY: the header points only into `envelope` and `bytes`, which the call does not write.
    let length = unsafe { libc::sendmsg(socket.as_raw_fd(), &envelope.header(&mut data), 0) };
    checked(length).map(drop)
}

struct Envelope {
    peer: libc::sockaddr_in,
    control: PacketInfo,
}

/// One `IP_PKTINFO` control message, laid out as `CMSG_DATA` and `CMSG_SPACE` would have it.
#[repr(C)]
struct PacketInfo {
    header: libc::cmsghdr,
    info: libc::in_pktinfo,
}

impl Envelope {
    fn new(peer: SocketAddrV4, local: Ipv4Addr) -> Self {
        // SAFETY: every field is a C integer, for which zero is valid.
        let mut this: Self = unsafe { mem::zeroed() };
        this.peer.sin_family = libc::AF_INET as libc::sa_family_t;
        this.peer.sin_addr.s_addr = peer.ip().to_bits().to_be();
        this.peer.sin_port = peer.port().to_be();
        this.control.header.cmsg_len =
            (size_of::<libc::cmsghdr>() + size_of::<libc::in_pktinfo>()) as _;
        this.control.header.cmsg_level = libc::IPPROTO_IP;
        this.control.header.cmsg_type = libc::IP_PKTINFO;
        this.control.info.ipi_spec_dst.s_addr = local.to_bits().to_be();
        this
    }

    fn header(&mut self, data: &mut libc::iovec) -> libc::msghdr {
        libc::msghdr {
            msg_name: (&raw mut self.peer).cast(),
            msg_namelen: size_of::<libc::sockaddr_in>() as libc::socklen_t,
            msg_iov: data,
            msg_iovlen: 1,
            msg_control: (&raw mut self.control).cast(),
            msg_controllen: size_of::<PacketInfo>() as _,
            msg_flags: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn a_reply_comes_from_the_address_that_was_asked() {
        let server = UdpSocket::bind("0.0.0.0:0").unwrap();
        note_destinations(&server).unwrap();
        let asked = SocketAddrV4::new([127, 0, 0, 53].into(), server.local_addr().unwrap().port());
        let client = UdpSocket::bind("127.0.0.1:0").unwrap();
        client.send_to(b"ping", asked).unwrap();

        let mut buffer = [0; 16];
        let (length, exchange) = receive(&server, &mut buffer).unwrap();
        assert_eq!(&buffer[..length], b"ping");
        reply(&server, b"pong!", exchange).unwrap();
        assert_eq!(client.recv_from(&mut buffer).unwrap(), (5, asked.into()));
    }
}
