//! Copying a session, whole or up to a step. The copy appears all at once or not at all.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use kernel::event::{Dropped, now};
use kernel::store::Header;
use kernel::{Delivery, Event, Fault, OrFault, Record, Result, SessionState};
use serde::Serialize;
use services::ForkPoint;
use tempfile::NamedTempFile;

use crate::folder::EXTENSION;
use crate::format::header_line;
use crate::stored::Stored;

/// Returns the id of the copy, which lies beside its source.
pub(crate) fn fork(source: &Stored, at: Option<ForkPoint>) -> Result<String> {
    let origin = &source.summary;
    let header = Header::new(origin.header.cwd.clone(), None);
    let path = origin.path.with_file_name(&header.id).with_added_extension(EXTENSION);
    let attempt = || format!("cannot write {}", path.display());
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")));
    let mut draft = BufWriter::new(draft.or_fault("FORK", attempt)?);
    write_line(&mut draft, &header_line(&header)).or_fault("FORK", attempt)?;

    let (mut state, mut next_seq, mut reached) = (SessionState::default(), 0, false);
    source.for_each_record(|record, text| {
        writeln!(draft, "{text}").or_fault("FORK", attempt)?;
        let Some(at) = at else { return Ok(true) };
        let ends_turn = matches!(record.event, Event::TurnEnd(_));
        let ends_step = matches!(record.event, Event::StepEnd(_));
        next_seq = record.seq + 1;
        state.apply(record.event);
        reached = match at {
            ForkPoint::Turn(turn) => ends_turn && state.position.turn == turn,
            ForkPoint::Step(step) => (ends_step || ends_turn) && state.position == step,
        };
        Ok(!reached)
    })?;
    if at.is_some() && !reached {
        let message = format!("{} has no such finished step or turn", origin.header.id);
        return Err(Fault::new("NO_STEP", message)
            .hint(format!("`jackline sessions show {}` numbers them.", origin.header.id)));
    }

    // Messages that were waiting for a later step belong to what the person is rewinding past.
    let waiting = state.inbox.iter().filter(|queued| queued.delivery != Delivery::Inject);
    let ids: Vec<_> = waiting.map(|queued| queued.id).collect();
    if !ids.is_empty() {
        let record = Record { seq: next_seq, time: now(), event: Event::Dropped(Dropped { ids }) };
        write_line(&mut draft, &record).or_fault("FORK", attempt)?;
    }
    publish(draft, &path).or_fault("FORK", attempt)?;
    Ok(header.id)
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

fn publish(draft: BufWriter<NamedTempFile>, path: &Path) -> io::Result<()> {
    let draft = draft.into_inner()?;
    draft.as_file().sync_data()?;
    draft.persist_noclobber(path)?;
    Ok(())
}
