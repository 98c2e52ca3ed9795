//! Undo restores any tree exactly after any operations, and redo brings the other back.

use fastrand::Rng;
use testkit::Project;

use super::{assert_tree, jackline, record, tree, turn};
use crate::{bash, project};

/// Few names, so that operations meet. Each may fail, and the script goes on.
fn script(random: &mut Rng, length: usize) -> String {
    let path = |random: &mut Rng| {
        let names = ["a", "b", "c", "'d e'", r#""$(printf '\351')""#];
        (0..random.usize(1..=3))
            .map(|_| names[random.usize(..names.len()).min(random.usize(..names.len()))])
            .collect::<Vec<_>>()
            .join("/")
    };
    let operation = |_| {
        let (one, other, word) = (path(random), path(random), random.u8(..20));
        match random.u8(..16) {
            0 | 1 => format!("mkdir -p {one}"),
            2..=4 => format!("mkdir -p \"$(dirname {one})\"; echo {word} > {one}"),
            5 => format!("printf '\\0{word}' >> {one}"),
            6 => format!("true > {one}"),
            7 => format!("rm -rf {one}"),
            8 => format!("mv {one} {other}"),
            9 => format!("mv {one} swap && mv {other} {one}; mv swap {other}"),
            10 => format!("ln -s {one} {other}"),
            11 => format!("ln {one} {other}"),
            12 => format!("chmod {} {one}", ["700", "755", "750", "1777"][random.usize(..4)]),
            13 => format!("rm -rf {one}; echo {word} > {one}"),
            14 => format!("rm -f {one}; mkdir {one}; echo {word} > {one}/a"),
            _ => format!("touch -r {one} time && echo {word} > {one} && touch -r time {one}"),
        }
    };
    format!("({}) 2> /dev/null; true", (0..length).map(operation).collect::<Vec<_>>().join("\n"))
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..std::env::var("UNDO_SEEDS").map_or(count, |count| count.parse().unwrap())
}

/// Makes a tree, has `play` run the steps of each of two turns, and goes back and forth.
fn holds(seed: u64, play: impl Fn(&Project, u64, &[String])) {
    let (project, mut random) = (project(), Rng::with_seed(seed));
    let mut story = format!("seed {seed}\n{}", script(&mut random, 25));
    project.sh(story.split_once('\n').unwrap().1);
    let mut trees = vec![tree(&project.workspace())];
    for turn in 1..=2 {
        let mut steps: Vec<_> = (0..3).map(|_| script(&mut random, 6)).collect();
        steps.push(format!("echo {turn} > turn"));
        story += &format!("\nturn {turn}:\n{}", steps.join("\n"));
        play(&project, turn, &steps);
        trees.push(tree(&project.workspace()));
    }
    for (command, wanted) in [("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2)] {
        let run = jackline(&project, &[command]);
        let context = format!("{command} to {wanted}: {}\n{story}", run.stderr);
        assert_tree(&project.workspace(), &trees[wanted], &context);
        assert_eq!(run.code, Some(0), "{context}");
    }
}

#[test]
fn with_the_watcher() {
    seeds(12).for_each(|seed| {
        holds(seed, |project, _, steps| drop(turn(project, steps.iter().map(|step| bash(step)))))
    });
}

#[test]
fn without_a_watcher_and_with_the_store_opened_anew_for_each_step() {
    let play = |project: &Project, turn, steps: &[String]| {
        steps.iter().for_each(|step| record(project, turn, "bash", step));
    };
    seeds(12).for_each(|seed| holds(seed + 1_000_000, play));
}
