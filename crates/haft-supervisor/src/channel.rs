//! Passing descriptors: how the host opens a channel, and how it gets a socket from the sandbox's network.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};

/// What a new channel is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    /// The supervisor forks a worker that serves the channel.
    Worker,
    /// The supervisor answers with an unused TCP socket. It stays in the sandbox's network wherever it is passed.
    SocketV4,
    /// The same for IPv6.
    SocketV6,
}

const KINDS: [ChannelKind; 3] = [ChannelKind::Worker, ChannelKind::SocketV4, ChannelKind::SocketV6];

/// A closed peer must be an error, whatever the host does on SIGPIPE.
#[cfg(not(target_vendor = "apple"))]
const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;
#[cfg(target_vendor = "apple")]
const SEND_FLAGS: SendFlags = SendFlags::empty();

/// Another thread of the host may start a process at any moment, and it must not inherit the descriptor.
#[cfg(not(target_vendor = "apple"))]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
#[cfg(target_vendor = "apple")]
const RECEIVE_FLAGS: RecvFlags = RecvFlags::empty();

/// Passes `descriptor` to the process at the other end of `socket`.
///
/// On macOS, `descriptor` must stay open until it has been received, or a socket may arrive shut down.
pub fn send(socket: &UnixStream, kind: ChannelKind, descriptor: impl AsFd) -> io::Result<()> {
    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&[kind as u8])], &mut control, SEND_FLAGS))?;
    Ok(())
}

/// Receives one descriptor. Fails with `UnexpectedEof` once the other side has closed.
pub fn receive(socket: &UnixStream) -> io::Result<(ChannelKind, OwnedFd)> {
    let mut byte = [0];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, RECEIVE_FLAGS))?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let (Some(descriptor), Some(kind)) = (descriptor, KINDS.get(byte[0] as usize)) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
    Ok((*kind, descriptor))
}
