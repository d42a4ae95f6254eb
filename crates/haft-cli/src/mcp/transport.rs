//! `rmcp`'s transport, with three things added: calls start in the order of their arrival, a request that cannot be
//! read is answered, and a on_broken_pipe pipe is noticed.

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
use tracing::debug;

use haft_base::{Cancel, byte_size, runtime};

const BUFFER_BYTES: usize = 1 << 16;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Keeps calls in order, although `rmcp` gives each request a task of its own. After a call is read, no other message
/// is read until the call's task has dropped this.
#[derive(Clone)]
pub struct OrderGuard {
    _guard: Arc<OwnedMutexGuard<()>>,
}

pub struct StdioTransport {
    lines: AsyncRwTransport<RoleServer, DuplexStream, Stdout>,
    /// The replies to requests that cannot be read.
    refusals: mpsc::Receiver<ServerJsonRpcMessage>,
    order_lock: Arc<Mutex<()>>,
    on_broken_pipe: Cancel,
}

impl StdioTransport {
    pub fn new(first_line: Vec<u8>, max_input_bytes: usize, on_broken_pipe: Cancel) -> Self {
        // There is room above the limit, so that the tool's own refusal is the usual one.
        let max_bytes = max_input_bytes.saturating_mul(2).saturating_add(1 << 20);
        let (to_rmcp, from_stdin) = tokio::io::duplex(BUFFER_BYTES);
        let (refusal_sender, refusals) = mpsc::channel(1);
        runtime().spawn_blocking(move || {
            if let Err(error) = filter_stdin(first_line, max_bytes, to_rmcp, refusal_sender) {
                debug!(%error, "the MCP server has stopped reading stdin");
            }
        });
        let lines = AsyncRwTransport::new(from_stdin, tokio::io::stdout()).with_max_line_length(max_bytes);
        Self { lines, refusals, order_lock: Arc::default(), on_broken_pipe }
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sent = self.lines.send(message);
        let on_broken_pipe = self.on_broken_pipe.clone();
        async move { sent.await.inspect_err(|_| on_broken_pipe.cancel()) }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let guard = self.order_lock.clone().lock_owned().await;
        let mut message = loop {
            tokio::select! {
                biased;
                Some(refusal) = self.refusals.recv() => {
                    tokio::spawn(self.send(refusal));
                }
                message = self.lines.receive() => break message?,
            }
        };
        if let ClientJsonRpcMessage::Request(envelope) = &mut message
            && let ClientRequest::CallToolRequest(call) = &mut envelope.request
        {
            call.extensions.insert(OrderGuard { _guard: Arc::new(guard) });
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}

/// Passes the lines of stdin to `rmcp`. A request that `rmcp` would drop in silence is refused here instead, so that
/// its client does not wait for ever.
fn filter_stdin(
    first_line: Vec<u8>,
    max_bytes: usize,
    mut to_rmcp: DuplexStream,
    refusals: mpsc::Sender<ServerJsonRpcMessage>,
) -> io::Result<()> {
    let mut input = Cursor::new(first_line).chain(io::stdin().lock());
    loop {
        let mut line = Vec::new();
        if input.by_ref().take(max_bytes as u64).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let (id, why) = if line.len() == max_bytes && !line.ends_with(b"\n") {
            let id = request_id(&mut line.as_slice().chain(&mut input));
            input.skip_until(b'\n')?;
            (id, format!("The request is over {}. Send less at a time", byte_size(max_bytes as u64)))
        } else if let Err(error) = serde_json::from_slice::<Value>(line.strip_prefix(BOM).unwrap_or(&line)) {
            // A model can write JSON that JavaScript takes and serde does not.
            let why = "holds half of a surrogate pair or a number out of range, or is nested too deeply";
            (request_id(&mut line.as_slice()), format!("The input {why} ({error})"))
        } else {
            // The last line of the input may lack its line break.
            if !line.ends_with(b"\n") {
                line.push(b'\n');
            }
            runtime().block_on(to_rmcp.write_all(&line))?;
            continue;
        };
        debug!(has_id = id.is_some(), "an MCP message cannot be read");
        if id.is_some() {
            // This fails only if the server has ended, and then the next write to `rmcp` ends this loop.
            let _ = refusals.blocking_send(ServerJsonRpcMessage::error(ErrorData::invalid_params(why, None), id));
        }
    }
}

/// Reads a request for its id, which may come last, and keeps nothing else of it in memory.
fn request_id(request: &mut dyn Read) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Head {
        id: RequestId,
    }
    Head::deserialize(&mut serde_json::Deserializer::from_reader(request)).ok().map(|head| head.id)
}
