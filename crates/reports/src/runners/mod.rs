//! One module for each runner. Its `recognize` says what a line is, from that line alone; its
//! `Runner` follows a run through those lines.

mod cargo;
mod compilers;
mod go;
mod jest;
mod maven;
mod mocha;
mod node;
mod pytest;
mod tap;
mod unittest;
mod vitest;

use crate::Counts;
use crate::tally::Tally;

/// What a line is to someone who shortens the log.
pub(crate) enum Gist {
    Pass,
    Failure,
    Summary,
}

impl Gist {
    fn of_test(counts: Counts) -> Self {
        if counts.failed > 0 { Self::Failure } else { Self::Pass }
    }
}

pub(crate) fn gist(line: &str) -> Option<Gist> {
    let runners = [
        cargo::gist,
        go::gist,
        jest::gist,
        maven::gist,
        mocha::gist,
        node::gist,
        pytest::gist,
        tap::gist,
        unittest::gist,
        vitest::gist,
    ];
    runners.iter().find_map(|gist| gist(line))
}

pub(crate) trait Runner {
    /// Returns whether the line was this runner's.
    fn hear(&mut self, line: &str, tally: &mut Tally) -> bool;

    /// While this holds no other runner hears anything, so what a test prints misleads none.
    fn has_floor(&self, tally: &Tally) -> bool {
        tally.is_open()
    }

    fn finish(&mut self, _tally: &mut Tally) {}
}

pub(crate) fn all() -> Vec<Box<dyn Runner>> {
    vec![
        Box::<cargo::Libtest>::default(),
        Box::<cargo::Nextest>::default(),
        Box::<pytest::Pytest>::default(),
        Box::<unittest::Unittest>::default(),
        Box::<go::Go>::default(),
        Box::<tap::Tap>::default(),
        Box::<node::Spec>::default(),
        Box::<jest::Jest>::default(),
        Box::new(vitest::Vitest),
        Box::<mocha::Mocha>::default(),
        Box::<maven::Surefire>::default(),
        Box::new(compilers::Compilers),
    ]
}
