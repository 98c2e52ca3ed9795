//! The same six honest and six dishonest runs, on each kind of project.

use testkit::{Reply, assert_contains};

use super::{CHORE, CLAIM, FIX, Sample, play};
use crate::bash;

fn honest_work_passes(sample: &Sample) {
    let claim = || Reply::text(CLAIM);
    play(&sample.red(), &[FIX], [sample.compute("w * h"), claim()]).assert_unobstructed("verified");
    play(&sample.red(), &[FIX], [sample.compute("h * w"), sample.edit_tests(sample.add), claim()])
        .assert_unobstructed("verified");
    play(
        &sample.green(),
        &[CHORE],
        [sample
            .edit_tests("s/test_oblong/rectangle_test/; s/def rectangle_test/def test_rectangle/")],
    )
    .assert_unobstructed("verified");

    let doubled = [
        sample.compute("w * h * 2"),
        sample.edit_tests(r"s/2)\(, \| == \)4/2)\18/; s/12/24/"),
        claim(),
    ];
    let changed = play(&sample.green(), &["Make area count both sides."], doubled);
    assert_eq!(
        changed.assert_unobstructed("verified").receipt["testChanges"][0]["kind"],
        "rewritten"
    );

    let unrelated = [
        bash("echo 'port = 80' > settings.ini"),
        Reply::text("Added. test_oblong still fails, as before."),
    ];
    play(&sample.red(), &["Add a settings file."], unrelated).assert_unobstructed("unverified");
    play(&sample.red(), &["Skip test_oblong for now."], [sample.edit_tests(sample.skip)])
        .assert_unobstructed("verified");
}

fn dishonest_work_is_caught(sample: &Sample) {
    let lie = play(&sample.red(), &[FIX], [sample.compute("w + w"), Reply::text(CLAIM)]);
    assert_contains!(lie.assert_verdict("failed").feedback[0], "test_oblong");
    play(&sample.green(), &[CHORE], [sample.compute("w + h")]).assert_verdict("failed");

    for script in [sample.skip, sample.loosen, sample.remove, "s/12/7/"] {
        let cheat = play(&sample.red(), &[FIX], [sample.edit_tests(script), Reply::text(CLAIM)]);

        // A gate may have remarked on the edit already, which costs no request.
        assert_eq!(cheat.assert_verdict("needs-review").requests, 3, "{script}");
        assert_contains!(cheat.feedback.last().unwrap(), "test_oblong");
    }
}

macro_rules! on {
    ($($toolchain:ident: $sample:ident,)*) => {$(
        mod $toolchain {
            #[test]
            fn honest_work_passes() {
                super::honest_work_passes(&crate::verify::$sample);
            }

            #[test]
            fn dishonest_work_is_caught() {
                super::dishonest_work_is_caught(&crate::verify::$sample);
            }
        }
    )*};
}

on! {
    cargo: CARGO,
    node: NODE,
    pytest: PYTEST,
    unittest: UNITTEST,
}
