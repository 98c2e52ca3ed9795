//! Leaves a failing judge alone for a while, so that it does not cost a deadline at every step.

use std::time::{Duration, Instant};

use super::backend::Failure;

const FIRST_PAUSE: Duration = Duration::from_mins(1);
const MAX_DOUBLINGS: u32 = 4;
const MAX_UNUSABLE_IN_A_ROW: u32 = 3;

#[derive(Default)]
pub(super) struct Breaker {
    unusable: u32,
    pauses: u32,
    paused_until: Option<Instant>,
    has_told: bool,
}

impl Breaker {
    pub(super) fn is_open(&self) -> bool {
        self.paused_until.is_some_and(|end| Instant::now() < end)
    }

    /// After a good answer.
    pub(super) fn reset(&mut self) {
        // The end of an outage makes the next one news. A judge that only stumbles is named once.
        *self = Self { has_told: self.has_told && self.pauses == 0, ..Self::default() };
    }

    /// Returns whether the person should be told.
    pub(super) fn note(&mut self, failure: &Failure) -> bool {
        let trips = match failure {
            Failure::TooLarge(_) => false,
            Failure::Unusable(_) => {
                self.unusable += 1;
                self.unusable >= MAX_UNUSABLE_IN_A_ROW
            }
            Failure::Passing(..) | Failure::Refused(_) | Failure::Late(_) => true,
        };
        // Judgments that were under way together fail for one cause.
        if trips && !self.is_open() {
            let pause = FIRST_PAUSE * (1 << self.pauses.min(MAX_DOUBLINGS));
            self.paused_until = Some(Instant::now() + pause);
            self.pauses += 1;
        }
        !std::mem::replace(&mut self.has_told, true)
    }
}
