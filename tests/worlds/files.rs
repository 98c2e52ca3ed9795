//! `read` and `write`.

use kernel::world::WorldError::{Io, NotAFile, NotFound};

use crate::assert_fails;
use crate::place::{ODD_NAMES, Place, noise};

crate::cases![
    content_of_any_size_comes_back_unchanged,
    a_read_takes_a_range_and_says_whether_it_reached_the_end,
    a_missing_file_is_not_found,
    only_regular_files_are_opened,
    odd_names_are_taken_literally,
    a_write_makes_missing_folders_and_leaves_no_draft,
    a_write_keeps_the_mode_and_extended_attributes,
    a_write_goes_through_links_and_keeps_them,
    a_write_reaches_every_name_of_a_file,
    a_reader_of_the_old_file_never_sees_a_mixture,
    a_read_only_file_is_not_replaced,
    of_writes_at_the_same_time_one_wins_whole,
];

async fn content_of_any_size_comes_back_unchanged(place: &Place) {
    for length in [5 << 20, 70_000, 1, 0] {
        place.write("file", noise(length)).await.unwrap();

        assert!(place.read("file").await.unwrap() == noise(length), "{length} bytes");
        assert_eq!(place.sh("wc -c <file").await.trim(), length.to_string());
    }
}

async fn a_read_takes_a_range_and_says_whether_it_reached_the_end(place: &Place) {
    place.sh("printf 0123456789 >digits; : >empty").await;
    for (name, offset, limit, text, at_end) in [
        ("digits", 0, 4, "0123", false),
        ("digits", 4, 5, "45678", false),
        ("digits", 4, 6, "456789", true),
        ("digits", 4, u64::MAX, "456789", true),
        ("digits", 0, 0, "", false),
        ("digits", 10, 5, "", true),
        ("digits", 99, u64::MAX, "", true),
        ("empty", 0, 0, "", true),
        ("empty", 3, 5, "", true),
    ] {
        let read = place.world.read(&place.policy, &place.path(name), offset, limit).await.unwrap();

        let got = (&read.bytes[..], read.at_end);
        assert_eq!(got, (text.as_bytes(), at_end), "{limit} bytes of {name} from {offset}");
    }
}

async fn a_missing_file_is_not_found(place: &Place) {
    place.sh("touch file; ln -s nowhere dangling; ln -s loop loop").await;

    for name in ["missing", "no/such/folder", "file/below", "dangling"] {
        assert_fails!(place.read(name).await, NotFound);
    }
    assert!(place.read("loop").await.is_err());
    assert!(place.write("file/below", "").await.is_err());
}

async fn only_regular_files_are_opened(place: &Place) {
    place.sh("mkdir folder; touch folder/kept; mkfifo pipe").await;

    assert_fails!(place.read("folder").await, NotAFile { kind: "a directory" });
    assert_fails!(place.read("pipe").await, NotAFile { kind: "a FIFO" });
    assert_fails!(place.read("/dev/zero").await, NotAFile { kind: "a device" });
    assert_fails!(place.write("folder", "x").await, NotAFile { kind: "a directory" });
    assert_fails!(place.write("pipe", "x").await, NotAFile { kind: "a FIFO" });
    assert_eq!(place.names("").await, ["folder", "pipe"]);
    assert_eq!(place.names("folder").await, ["kept"]);
}

async fn odd_names_are_taken_literally(place: &Place) {
    let longest = "n".repeat(255);
    let mut names = [&ODD_NAMES[..], &[&longest, "newline\n"]].concat();
    for name in &names {
        let path = place.path(name).join(name);
        place.write(&path, "old").await.unwrap();

        assert_eq!(place.write(&path, *name).await.unwrap(), path);
        let read = place.world.read(&place.policy, &path, 0, 999).await.unwrap();
        assert_eq!((read.path, &read.bytes[..]), (path, name.as_bytes()));
    }
    names.sort_unstable();
    assert_eq!(place.names("").await, names);
}

async fn a_write_makes_missing_folders_and_leaves_no_draft(place: &Place) {
    place.write("a/b/file", "first, and longer").await.unwrap();
    place.write("a/b/file", "second").await.unwrap();

    assert_eq!(place.sh("cat a/b/file").await, "second");
    assert_eq!(place.names("a/b").await, ["file"]);
    place.sh("test -O a/b/file -a -O a/b -a -w a/b/file -a -r a/b/file -a ! -x a/b/file").await;
}

async fn a_write_keeps_the_mode_and_extended_attributes(place: &Place) {
    let python = |call| format!("python3 -Sc 'import os; print(os.{call})'");
    place.sh("echo old >tool; chmod 750 tool").await;
    place.sh(&python(r#"setxattr("tool", "user.origin", b"here")"#)).await;

    place.write("tool", "new").await.unwrap();

    assert_eq!(place.sh("cat tool; ls -l tool | cut -c1-10").await, "new-rwxr-x---\n");
    assert_eq!(place.sh(&python(r#"getxattr("tool", "user.origin")"#)).await, "b'here'\n");
}

async fn a_write_goes_through_links_and_keeps_them(place: &Place) {
    place.sh("mkdir real; echo old >real/file; ln -s real via; ln -s via/file link").await;
    place.sh("ln -s real/unborn dangling").await;

    assert_eq!(place.write("link", "new").await.unwrap(), place.path("real/file"));
    assert_eq!(place.write("dangling", "born").await.unwrap(), place.path("real/unborn"));

    let read = place.world.read(&place.policy, &place.path("via/../link"), 0, 9).await.unwrap();
    assert_eq!((read.path, read.bytes), (place.path("real/file"), b"new".into()));
    assert_eq!(place.sh("test -L link -a -L dangling; cat real/unborn").await, "born");
}

async fn a_write_reaches_every_name_of_a_file(place: &Place) {
    place.sh("echo the old content >file; ln file twin").await;

    place.write("file", "new").await.unwrap();

    assert_eq!(place.read("twin").await.unwrap(), b"new");
}

async fn a_reader_of_the_old_file_never_sees_a_mixture(place: &Place) {
    place.sh("echo old >file; mkfifo go").await;
    let mut reader = place.spawn(place.script("exec <file; echo open; read <go; cat")).await;
    reader.until_it_prints("open").await;

    place.write("file", "new").await.unwrap();

    place.sh("echo >go").await;
    reader.finish().await;
    assert_eq!(reader.text(), "open\nold\n");
}

async fn a_read_only_file_is_not_replaced(place: &Place) {
    place.sh("printf old >file; chmod 444 file").await;

    assert_fails!(place.write("file", "new").await, Io(_));

    assert_eq!(place.read("file").await.unwrap(), b"old");
}

async fn of_writes_at_the_same_time_one_wins_whole(place: &Place) {
    let [a, b, c] = [b'a', b'b', b'c'].map(|byte| vec![byte; 1 << 20]);
    let write = |bytes: &Vec<u8>| place.write("new/file", bytes.clone());

    tokio::try_join!(write(&a), write(&b), write(&c)).unwrap();

    assert!([a, b, c].contains(&place.read("new/file").await.unwrap()));
    assert_eq!(place.names("new").await, ["file"]);
}
