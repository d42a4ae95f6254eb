//! The document parser's program. This crate's library describes the messages.

mod allocator;
mod pdf;
mod pixels;

use std::io::{self, Read, Write};
use std::{panic, process, thread};

use haft_document_parser::{Job, PROGRAM, PixelsReply, Request, SYSTEM_FAILURE};
use haft_supervisor::frame;

/// Parsers recurse. A document that is nested deeper than this allows ends the process.
const STACK_BYTES: usize = 32 << 20;

fn main() {
    if let Err(error) = serve_request() {
        eprintln!("{PROGRAM} is started by @haft/tools, not by hand: {error}");
        process::exit(SYSTEM_FAILURE);
    }
}

fn serve_request() -> io::Result<()> {
    let request: Request = frame::read(io::stdin())?;
    allocator::set_cap(request.max_memory);
    let mut document = vec![0; request.document_bytes];
    io::stdin().read_exact(&mut document)?;
    thread::Builder::new().spawn(exit_with_host)?;

    let parser = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(request.job, document))?;
    parser.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}

fn run(job: Job, document: Vec<u8>) -> io::Result<()> {
    let mut output = io::stdout();
    match job {
        Job::PdfText(pages) => frame::write(&mut output, &pdf::extract(document, pages))?,
        Job::Pixels => match pixels::decode(&document) {
            Ok(samples) => {
                frame::write(&mut output, &PixelsReply::Ok(()))?;
                output.write_all(&samples)?;
            }
            Err(failure) => frame::write(&mut output, &PixelsReply::Err(failure))?,
        },
    }
    output.flush()
}

/// Exits when standard input closes, which means that the host is gone.
fn exit_with_host() {
    // A read error means the same as the end of the input.
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    allocator::exit_at_once(SYSTEM_FAILURE);
}
