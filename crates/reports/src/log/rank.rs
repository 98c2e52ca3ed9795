//! How much each line matters. Noise scores nothing. The rest scores by how near it is to the
//! end, to a report of failure, or to a step that ended badly; nearness is counted in bytes that
//! are not noise.

use std::collections::HashMap;

use super::Line;
use super::kind::{self, Kind};

/// Above this, a line is a failure, a part of its report, or the summary.
pub(super) const VITAL: f32 = 0.45;
const ALWAYS: f32 = 4.0;
pub(super) const NEVER: f32 = -1.0;
const LAST_LINES: usize = 2;
/// Earlier summaries of success are kept only if there is room.
const LAST_SUMMARY_LINES: usize = 10;
/// A shape that comes this often is noise, and so is a run of this many lines that begin alike.
const REPEATS: u32 = 6;
const RUN: usize = 12;

// The distances, in bytes, at which each kind of nearness is worth half.
const BEFORE_END: f32 = 3000.0;
const BEFORE_EXIT: f32 = 4000.0;
const BEFORE_REPORT: f32 = 200.0;
const AFTER_REPORT: f32 = 1200.0;
const LATE: f32 = 10_000.0;
/// Noise shows only this near to a failure.
const BESIDE: f32 = 600.0;

/// Falls from 1 to a half at `half` bytes.
fn fade(bytes: f32, half: f32) -> f32 {
    half / (half + bytes)
}

pub(super) fn scores(lines: &[Line], has_failed: bool) -> Vec<f32> {
    let (is_dull, echoes) = repetition(lines);
    let size = |at: usize| lines[at].text.len().min(200) as f32;
    let (mut scores, mut weights) = (vec![0.0; lines.len()], vec![0.0; lines.len()]);

    let (mut to_end, mut to_stop, mut summaries, mut last_lines) = (0.0, 0.0, 0, 0);
    let (mut exit, mut report) = (Source::new(BEFORE_EXIT), Source::new(BEFORE_REPORT));
    for (at, line) in lines.iter().enumerate().rev() {
        let lateness = 0.55 + 0.45 * fade(to_end, LATE);
        weights[at] = gravity(line, is_dull[at]) * lateness * fade(echoes[at] as f32, 3.0);
        let ending = fade(to_end, BEFORE_END) * if has_failed { 1.0 } else { VITAL };
        let near = ending.max(exit.reach()).max(0.9 * report.reach());
        let is_beside = has_failed && f32::min(to_stop, 4.0 * report.distance) < BESIDE;
        summaries += usize::from(line.kind == Kind::Summary);
        last_lines += usize::from(line.kind != Kind::Blank);
        scores[at] = match line.kind {
            Kind::Summary if summaries <= LAST_SUMMARY_LINES || weights[at] > 0.0 => ALWAYS,
            Kind::Summary => near.max(0.3),
            Kind::Blank => near,
            _ if last_lines <= LAST_LINES => ALWAYS,
            Kind::Pass => 0.0,
            _ if is_dull[at] && !is_beside => 0.0,
            _ => near,
        };
        let step = if is_dull[at] { size(at) / 8.0 } else { size(at) };
        to_end += step;
        to_stop = if line.kind == Kind::Exit { 0.0 } else { to_stop + size(at) };
        exit.pass(step, if line.kind == Kind::Exit { weights[at] } else { 0.0 });
        report.pass(size(at), weights[at]);
    }

    let mut report = Source::new(AFTER_REPORT);
    for (at, line) in lines.iter().enumerate() {
        let is_noise = line.kind == Kind::Pass || (is_dull[at] && report.distance > BESIDE);
        let follows = if is_noise { 0.0 } else { report.reach() };
        let brevity = fade(line.text.len().min(4000) as f32, 4000.0);
        scores[at] = scores[at].max(follows).max(weights[at]) * brevity;
        // A report is soon over once the work goes on.
        let goes_on = matches!(line.kind, Kind::Pass | Kind::Progress);
        let weight = if line.kind == Kind::Exit { 0.0 } else { weights[at] };
        report.pass(size(at) + if goes_on { 400.0 } else { 0.0 }, weight);
    }
    hide_armour(lines, &mut scores);
    scores
}

/// What a line weighs by itself.
fn gravity(line: &Line, is_dull: bool) -> f32 {
    match line.kind {
        Kind::Summary if kind::by_words(&line.text).is_failure() => 1.0,
        _ if is_dull && !line.kind.is_failure() => 0.0,
        Kind::Failure | Kind::Exit => 1.0,
        Kind::Error => 0.9,
        Kind::Place => 0.8,
        Kind::Trouble => 0.55,
        Kind::Warning => 0.4,
        _ => 0.0,
    }
}

/// A line whose weight spreads to those beside it.
struct Source {
    weight: f32,
    distance: f32,
    half: f32,
}

impl Source {
    fn new(half: f32) -> Self {
        Self { weight: 0.0, distance: f32::INFINITY, half }
    }

    fn reach(&self) -> f32 {
        self.weight * fade(self.distance, self.half)
    }

    /// Moves past a line, which takes over if it weighs more than what reaches it.
    fn pass(&mut self, bytes: f32, weight: f32) {
        self.distance += bytes;
        if weight > self.reach() {
            (self.weight, self.distance) = (weight, 0.0);
        }
    }
}

/// For each line, whether it is noise, and how many of its shape came before it.
fn repetition(lines: &[Line]) -> (Vec<bool>, Vec<u32>) {
    let shapes: Vec<u64> = lines.iter().map(|line| kind::shape(line.text.as_bytes())).collect();
    let mut counts = HashMap::<u64, u32>::new();
    let count = |shape: &u64| {
        let count = counts.entry(*shape).or_default();
        std::mem::replace(count, *count + 1)
    };
    let echoes: Vec<u32> = shapes.iter().map(count).collect();
    let is_dull = |((line, shape), echo): ((&Line, &u64), &u32)| match line.kind {
        Kind::Blank => false,
        Kind::Plain => counts[shape] >= REPEATS,
        kind => kind.is_noise() || *echo >= if kind >= Kind::Place { 4 * REPEATS } else { 2 },
    };
    let mut is_dull: Vec<bool> = lines.iter().zip(&shapes).zip(&echoes).map(is_dull).collect();

    let opening = |line: &Line| {
        let word = kind::without_tags(&line.text).split(' ').next().unwrap_or_default();
        let is_word = word.starts_with(|c: char| c.is_ascii_alphabetic());
        (line.kind == Kind::Plain && is_word).then(|| kind::shape(word.as_bytes()))
    };
    let openings: Vec<_> = lines.iter().map(opening).collect();
    let mut start = 0;
    for run in openings.chunk_by(|one, next| one.is_some() && one == next) {
        if run.len() >= RUN {
            is_dull[start..start + run.len()].fill(true);
        }
        start += run.len();
    }
    (is_dull, echoes)
}

/// A key is masked by its armour, so a part of one must never be shown without it.
fn hide_armour(lines: &[Line], scores: &mut [f32]) {
    const MAX_KEY_LINES: usize = 120;
    for (at, line) in lines.iter().enumerate() {
        if line.text.ends_with("-----") && line.text.contains("-----BEGIN ") {
            let mut rest = lines[at..].iter().take(MAX_KEY_LINES);
            let length = rest.position(|line| line.text.contains("-----END "));
            scores[at..]
                .iter_mut()
                .take(length.map_or(MAX_KEY_LINES, |it| it + 1))
                .for_each(|it| *it = NEVER);
        }
    }
}
