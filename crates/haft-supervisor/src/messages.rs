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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    pub confinement: Confinement,
    /// Whether commands share the host's network.
    pub host_network: bool,
    pub max_landlock_abi: u8,
    /// Made at the start, and removed with all that it holds at the end.
    pub folder: OsString,
    pub overlays: Vec<Overlay>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Confinement {
    /// The supervisor only keeps track of processes. Seatbelt uses this too, since it is part of the command line.
    None,
    Namespaces,
    Landlock,
}

/// Shows the entries of `existing` in `at`, where new ones can be added without touching `existing`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Overlay {
    pub existing: OsString,
    pub at: OsString,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ready {
    /// The ABI in use; 0 without Landlock.
    pub landlock_abi: u8,
    /// Whether commands may make Unix sockets other than pairs.
    pub unix_sockets: bool,
}

/// The files that one command can reach. No path in it passes through a link.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub grants: Vec<Grant>,
    /// Parents before children. These and the fields below need namespaces.
    pub mounts: Vec<Mount>,
    /// Links that lie outside every mount, as `(path, target)`.
    pub links: Vec<(OsString, OsString)>,
    /// Folders that exist, empty, even if no mount brings them.
    pub folders: Vec<OsString>,
    /// Folders that cannot be renamed, because that would carry a protected path away from its rule.
    pub pinned: Vec<OsString>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub path: OsString,
    pub access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    /// Names, but no content.
    List,
    Read,
    Write,
    /// Reading, writing, and connecting to sockets that other commands made.
    Scratch,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    pub path: OsString,
    pub is_folder: bool,
    pub kind: MountKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MountKind {
    ReadOnly,
    Writable,
    Hidden,
}

/// From the addon to a keeper: `Prepare`, which may come long before it is needed, then `Start`, then the rest.
/// After `Done`, another `Start` may follow if the last command was sent nothing else and had no terminal.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Prepare(View),
    Start(Command),
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    CloseInput,
    /// SIGTERM for every process now, and SIGKILL after this many milliseconds.
    Terminate(u64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    pub cwd: OsString,
    pub input: Input,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    Closed,
    Pipe,
    /// A terminal, which also carries both outputs, as standard output.
    Terminal,
}

/// From a keeper to the addon: `Failed`, or else `Started` first and `Done` last.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report<'a> {
    Failed(String),
    Started,
    Output(Stream, #[serde(with = "serde_bytes")] &'a [u8]),
    /// The command has read this many more bytes of its input, or never will.
    InputTaken(usize),
    /// The command's own process ended, and all that it wrote has been reported. Descendants may live on.
    Exited(Exit),
    /// No process is left.
    Done,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}
