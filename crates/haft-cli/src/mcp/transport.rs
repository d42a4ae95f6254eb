//! `rmcp`'s transport, with three things added: calls start in the order of their arrival, a request that cannot be
//! read is answered, and a broken pipe is noticed.

use std::io::{self, BufRead, Cursor, Read};
use std::sync::Arc;

use rmcp::model::{ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncWriteExt, DuplexStream, Stdout};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};

use haft_base::{Cancel, byte_size, runtime};

const BUFFER_BYTES: usize = 1 << 16;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Each request gets a task of its own. No message is read after a call until that task has dropped this.
#[derive(Clone)]
pub struct Place {
    _held: Arc<OwnedMutexGuard<()>>,
}

pub struct Stdio {
    lines: AsyncRwTransport<RoleServer, DuplexStream, Stdout>,
    refusals: mpsc::Receiver<ServerJsonRpcMessage>,
    door: Arc<Mutex<()>>,
    broken: Cancel,
}

impl Stdio {
    pub fn new(read: Vec<u8>, max_input_bytes: usize, broken: Cancel) -> Self {
        // There is room above the limit, so that the tool's own refusal is the usual one.
        let max_bytes = max_input_bytes.saturating_mul(2).saturating_add(1 << 20);
        let ((inlet, outlet), (refuse, refusals)) = (tokio::io::duplex(BUFFER_BYTES), mpsc::channel(1));
        runtime().spawn_blocking(move || sift(read, max_bytes, inlet, refuse));
        let lines = AsyncRwTransport::new(outlet, tokio::io::stdout()).with_max_line_length(max_bytes);
        Self { lines, refusals, door: Arc::default(), broken }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (sent, broken) = (self.lines.send(message), self.broken.clone());
        async move { sent.await.inspect_err(|_| broken.cancel()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let held = self.door.clone().lock_owned().await;
        let mut message = loop {
            tokio::select! {
                biased;
                Some(refusal) = self.refusals.recv() => drop(tokio::spawn(self.send(refusal))),
                message = self.lines.receive() => break message?,
            }
        };
        if let ClientJsonRpcMessage::Request(envelope) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut envelope.request
        {
            call.extensions.insert(Place { _held: Arc::new(held) });
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}

/// Passes stdin on, but for the requests that `rmcp` would drop in silence, leaving their client waiting.
fn sift(
    read: Vec<u8>,
    max_bytes: usize,
    mut inlet: DuplexStream,
    refuse: mpsc::Sender<ServerJsonRpcMessage>,
) -> io::Result<()> {
    let mut input = Cursor::new(read).chain(io::stdin().lock());
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(max_bytes as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let (id, why) = if line.len() == max_bytes && !line.ends_with(b"\n") {
            let id = id_of(&mut line.as_slice().chain(&mut input));
            input.skip_until(b'\n')?;
            (id, format!("The request is over {}. Send less at a time", byte_size(max_bytes as u64)))
        } else if let Err(error) = serde_json::from_slice::<Value>(line.strip_prefix(BOM).unwrap_or(&line)) {
            // A model can write JSON that JavaScript takes and serde does not.
            let why = "holds half of a surrogate pair or a number out of range, or is nested too deeply";
            (id_of(&mut line.as_slice()), format!("The input {why} ({error})"))
        } else {
            // The last line of the input may lack it.
            line.extend((!line.ends_with(b"\n")).then_some(b'\n'));
            runtime().block_on(inlet.write_all(&line))?;
            continue;
        };
        if id.is_some() {
            let _ = refuse.blocking_send(ServerJsonRpcMessage::error(ErrorData::invalid_params(why, None), id));
        }
    }
}

/// Keeps nothing else of the request, whose id may come last.
fn id_of(request: &mut dyn Read) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Head {
        id: RequestId,
    }
    Head::deserialize(&mut serde_json::Deserializer::from_reader(request)).ok().map(|head| head.id)
}
