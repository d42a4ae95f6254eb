//! The messages. The host and the supervisor come from one build, so the encoding need not be stable.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

/// The first Landlock ABI that allows moving a file between folders.
pub const ABI_REFER: u8 = 2;
/// The first Landlock ABI that covers truncation.
pub const ABI_TRUNCATE: u8 = 3;
/// The first Landlock ABI that scopes signals and abstract Unix sockets.
pub const ABI_SCOPES: u8 = 6;
/// The first Landlock ABI that covers connecting to a named Unix socket, and the newest that is used.
pub const ABI_NAMED_SOCKETS: u8 = 9;

/// The host's first message: what all commands of this supervisor share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    /// How commands are confined.
    pub confinement: Confinement,
    /// Whether commands share the host's network.
    pub host_network: bool,
    /// The newest Landlock ABI to use, even if the kernel has a newer one.
    pub max_landlock_abi: u8,
    /// The private folder. The supervisor creates it at the start, and removes it with its content at the end.
    pub folder: OsString,
    /// The package caches to mount. They need namespaces.
    pub overlays: Vec<Overlay>,
}

/// The kernel mechanism with which the supervisor confines commands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Confinement {
    /// The supervisor only keeps track of processes. Seatbelt uses this too, since it is part of the command line.
    None,
    /// Linux namespaces and a seccomp filter, with Landlock on top where the kernel has it.
    Namespaces,
    /// Landlock and a seccomp filter, for machines that forbid user namespaces.
    Landlock,
}

/// Shows the entries of `existing` in `at`, where new ones can be added without touching `existing`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Overlay {
    /// The lower folder, which is never written.
    pub existing: OsString,
    /// The mount point, which also stores the new entries.
    pub at: OsString,
}

/// The supervisor's answer to a [`Setup`]: what this kernel lets it enforce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxFeatures {
    /// The ABI in use; 0 without Landlock.
    pub landlock_abi: u8,
    /// Whether commands may make Unix sockets other than pairs.
    pub unix_sockets: bool,
}

/// The files that one command can reach. No path in it passes through a link.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSystemView {
    /// The Landlock rules.
    pub grants: Vec<Grant>,
    /// The mounts, parents before children. These and the fields below need namespaces.
    pub mounts: Vec<Mount>,
    /// Links that lie outside every mount, as `(path, target)`.
    pub links: Vec<(OsString, OsString)>,
    /// Folders that exist, empty, even if no mount brings them.
    pub folders: Vec<OsString>,
    /// Folders that cannot be renamed, because that would carry a protected path away from its rule.
    pub pinned: Vec<OsString>,
}

/// One Landlock rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// A file, or a folder with all that is beneath it.
    pub path: OsString,
    /// What a command may do there.
    pub access: Access,
}

/// What a command may do beneath a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// List names, but read no content.
    List,
    /// List, read and execute.
    Read,
    /// Create, change and remove. This does not include reading.
    Write,
    /// Read, write, and connect to sockets that other commands made.
    Scratch,
}

/// One mount in a command's root folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    /// The path, which is the same on the host and in the sandbox.
    pub path: OsString,
    /// Whether the mount point is a folder or a file.
    pub is_folder: bool,
    /// What the mount shows.
    pub kind: MountKind,
}

/// What a mount shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MountKind {
    /// The host's files, read-only.
    ReadOnly,
    /// The host's files.
    Writable,
    /// A placeholder that cannot be opened, in place of the host's files.
    Hidden,
}

/// From the host to a worker: first `Prepare`, which may come long before it is needed, then `Start`, then the rest.
///
/// After [`WorkerEvent::Done`], another `Start` may follow if the last command was sent nothing else and had no
/// terminal.
#[derive(Debug, Serialize, Deserialize)]
pub enum WorkerRequest {
    /// Build the sandbox for all commands of this worker.
    Prepare(FileSystemView),
    /// Start a command.
    Start(Command),
    /// Write these bytes to the command's standard input.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Close standard input once the queued bytes are written.
    CloseInput,
    /// Send SIGTERM to every process now, and SIGKILL after this many milliseconds.
    Terminate(u64),
}

/// A program to start.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    /// Its path. `PATH` is not searched.
    pub program: OsString,
    /// The arguments, without the program's own name.
    pub args: Vec<OsString>,
    /// The whole environment. Nothing is inherited.
    pub env: BTreeMap<OsString, OsString>,
    /// The working folder.
    pub cwd: OsString,
    /// What its standard input is.
    pub input: Input,
}

/// What a command's standard input is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// Empty: a read gives the end of the file at once.
    Closed,
    /// A pipe that the host can write to.
    Pipe,
    /// A terminal, which also carries both outputs, as standard output.
    Terminal,
}

/// From a worker to the host: `Failed`, or else `Started` first and `Done` last.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkerEvent<'a> {
    /// The command did not start, for this reason.
    Failed(String),
    /// The command runs.
    Started,
    /// The command wrote these bytes.
    Output(Stream, #[serde(with = "serde_bytes")] &'a [u8]),
    /// The command has read this many more bytes of its input, or never will.
    InputTaken(usize),
    /// The command's own process ended, and all that it wrote has been reported. Descendants may live on.
    Exited(Exit),
    /// No process is left.
    Done,
}

/// One of a command's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
}
