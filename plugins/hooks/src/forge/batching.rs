//! Whether a group runs in one process, given how its batches have fared.

use std::time::{Duration, Instant};

use super::roster::ROSTER;
use crate::runner::Failure;

const STRIKES: u8 = 3;

/// A batch shares one deadline, so one hook that hangs starves the rest.
const HOLD: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Batching {
    groups: [Record; ROSTER.len()],
    pub is_struck_out: bool,
}

#[derive(Default)]
struct Record {
    strikes: u8,
    held_until: Option<Instant>,
}

impl Batching {
    pub fn is_held(&self, group: usize, now: Instant) -> bool {
        self.groups[group].held_until.is_some_and(|end| now < end)
    }

    pub fn allows(&self, group: usize, now: Instant) -> bool {
        !self.is_struck_out && !self.is_held(group, now)
    }

    pub fn note(&mut self, group: usize, failure: Option<&Failure>, now: Instant) {
        let record = &mut self.groups[group];
        match failure {
            None => record.strikes = 0,
            Some(Failure::TimedOut(_)) => record.held_until = Some(now + HOLD),
            // Forge may yet be installed.
            Some(Failure::NotStarted(_)) => {}
            Some(_) => record.strikes = record.strikes.saturating_add(1),
        }
        self.is_struck_out |= record.strikes >= STRIKES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_holds_its_own_group_for_ten_minutes() {
        let (mut batching, now) = (Batching::default(), Instant::now());
        batching.note(0, Some(&Failure::TimedOut(Duration::ZERO)), now);

        let after = |seconds| batching.allows(0, now + Duration::from_secs(seconds));
        assert_eq!([after(599), after(600), batching.allows(1, now)], [false, true, true]);
    }

    #[test]
    fn only_three_failures_in_a_row_of_one_group_end_batching() {
        let (mut batching, now) = (Batching::default(), Instant::now());
        let failed = Some(&Failure::Unreadable);
        for (group, failure) in
            [(0, failed), (0, None), (0, failed), (1, failed), (0, failed), (1, None)]
        {
            batching.note(group, failure, now);
            assert!(batching.allows(0, now));
        }

        batching.note(0, failed, now);
        assert!(!batching.allows(1, now));
    }
}
