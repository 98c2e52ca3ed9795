//! `stat`, `list`, `put`, `watch` and `mirror`.

use kernel::world::{Kind, Node, Stat};

use crate::place::{ODD_NAMES, Place, Site, noise};

crate::cases![
    stat_describes_each_path_in_order_without_following_a_final_link,
    stat_takes_odd_names_and_very_many,
    a_settled_version_differs_after_any_change,
    stat_follows_writes_and_what_a_command_left_running,
    list_gives_every_name_in_a_folder_and_nothing_deeper,
    put_replaces_the_entry_itself,
    put_moves_a_folder_aside_and_never_deletes_it,
    a_watch_reports_changes_or_says_that_it_cannot,
    the_host_sees_remote_files_only_in_a_mirror,
    put_opens_a_folder_that_is_closed_to_writing,
];

async fn kinds(place: &Place, names: &[&str]) -> Vec<Option<Kind>> {
    let paths: Vec<_> = names.iter().map(|name| place.path(name)).collect();
    place.world.stat(&paths).await.into_iter().map(|stat| Some(stat?.kind)).collect()
}

async fn put(place: &Place, name: &str, node: Option<Node>) {
    place.world.put(&place.policy, &place.path(name), node.as_ref()).await.unwrap();
}

fn link(target: &str) -> Option<Kind> {
    Some(Kind::Link(target.into()))
}

async fn stat_describes_each_path_in_order_without_following_a_final_link(place: &Place) {
    place.sh("mkdir folder; touch folder/file; chmod 751 folder/file; mkfifo pipe").await;
    place.sh("ln -s folder via; ln -s ../no/where dangling").await;

    let names = ["missing", "via/file", "folder", "via", "folder/file/below", "dangling", "pipe"];

    let (file, folder) = (Some(Kind::File { mode: 0o751 }), Some(Kind::Folder));
    let wanted = [None, file, folder, link("folder"), None, link("../no/where"), Some(Kind::Other)];
    assert_eq!(kinds(place, &names).await, wanted);
    assert_eq!(kinds(place, &[]).await, []);
    let twice = kinds(place, &["folder", "folder"]).await;
    assert_eq!(twice, [Some(Kind::Folder), Some(Kind::Folder)]);
}

async fn stat_takes_odd_names_and_very_many(place: &Place) {
    for name in ODD_NAMES {
        put(place, name, Some(Node::Link(name.into()))).await;
    }
    // More than a command line can hold.
    let missing = "m".repeat(250);
    let names = [&vec![&missing[..]; 10_000][..], &ODD_NAMES].concat();

    let kinds = kinds(place, &names).await;

    assert!(kinds[..10_000].iter().all(Option::is_none));
    assert_eq!(kinds[10_000..], ODD_NAMES.map(link));
}

async fn a_settled_version_differs_after_any_change(place: &Place) {
    let settled = async |name| loop {
        let stat = place.world.stat(&[place.path(name)]).await.remove(0);
        if let Stat { version, is_settled: true, .. } = stat.unwrap() {
            break version;
        }
        tokio::task::yield_now().await;
    };
    place.sh("mkdir folder; echo one >file; touch -t 200101010000 file").await;

    for (name, change) in [
        ("file", "echo two >file; touch -t 200101010000 file"),
        ("file", "chmod +x file"),
        ("folder", "touch folder/new"),
    ] {
        let before = settled(name).await;
        assert_eq!(settled(name).await, before);
        place.sh(change).await;
        assert_ne!(settled(name).await, before, "{change}");
    }
}

async fn stat_follows_writes_and_what_a_command_left_running(place: &Place) {
    assert_eq!(kinds(place, &["written", "late"]).await, [None, None]);
    place.write("written", "").await.unwrap();
    assert_ne!(kinds(place, &["written"]).await, [None]);

    place
        .sh("(until [ -e go ]; do sleep 0.01; done; sleep 0.3; mkdir late) >/dev/null 2>&1 &")
        .await;
    place.write("go", "").await.unwrap();

    while kinds(place, &["late"]).await != [Some(Kind::Folder)] {
        tokio::task::yield_now().await;
    }
}

async fn list_gives_every_name_in_a_folder_and_nothing_deeper(place: &Place) {
    place.sh("mkdir -p sub/empty; touch .dot; mkfifo pipe; ln -s sub via; ln -s no dangling").await;

    assert_eq!(place.names("").await, [".dot", "dangling", "pipe", "sub", "via"]);
    assert_eq!(place.names("via").await, ["empty"]);
    assert_eq!(place.names("sub/empty").await, [""; 0]);
    for name in ["missing", ".dot", "pipe"] {
        assert!(place.world.list(&place.policy, &place.path(name)).await.is_err(), "{name}");
    }
}

async fn put_replaces_the_entry_itself(place: &Place) {
    place.sh("mkdir folder; echo kept >folder/target; ln -s folder/target a; ln -s folder b").await;
    place.sh("ln -s folder c; touch d; chmod 444 d; mkfifo e").await;
    let file = |mode| Some(Node::File { bytes: noise(300_000), mode });

    for name in ["a", "d", "e", "new/deep/f"] {
        put(place, name, file(0o604)).await;
        assert_eq!(kinds(place, &[name]).await, [Some(Kind::File { mode: 0o604 })], "{name}");
        assert!(place.read(name).await.unwrap() == noise(300_000), "{name}");
    }
    put(place, "b", Some(Node::Link("../elsewhere".into()))).await;
    for name in ["c", "d", "never-there"] {
        put(place, name, None).await;
    }

    assert_eq!(kinds(place, &["b"]).await, [link("../elsewhere")]);
    assert_eq!(place.names("").await, ["a", "b", "e", "folder", "new"]);
    assert_eq!(place.sh("ls -A folder; cat folder/target").await, "target\nkept\n");
}

async fn put_moves_a_folder_aside_and_never_deletes_it(place: &Place) {
    place.sh("for name in a b c; do mkdir $name; echo $name >$name/inside; done").await;

    put(place, "a", None).await;
    put(place, "b", Some(Node::File { bytes: Vec::new(), mode: 0o644 })).await;
    put(place, "c", Some(Node::Link("b".into()))).await;

    let wanted = [None, Some(Kind::File { mode: 0o644 }), link("b")];
    assert_eq!(kinds(place, &["a", "b", "c"]).await, wanted);
    assert_eq!(place.sh("cat */inside | sort").await, "a\nb\nc\n");
}

async fn a_watch_reports_changes_or_says_that_it_cannot(place: &Place) {
    place.sh("touch written removed").await;
    let watch = place.world.watch().filter(|watch| watch.add(&place.policy.workspace));

    place.sh("echo x >written; rm removed; mkdir made").await;

    if let Some(changes) = watch.and_then(|watch| watch.changes_since()) {
        for name in ["written", "removed", "made"] {
            assert!(changes.contains(&place.path(name)), "{name} is not in {changes:?}");
        }
    }
}

async fn the_host_sees_remote_files_only_in_a_mirror(place: &Place) {
    place.write("file", "there").await.unwrap();

    let mirror = place.world.mirror(&place.policy.workspace).await.unwrap();

    // Without a mirror, the host has the file only if it is the world.
    let is_here = mirror.is_some() || place.site == Site::Local;
    let on_host = std::fs::read(mirror.unwrap_or(place.path("")).join("file")).ok();
    assert_eq!(on_host, is_here.then(|| b"there".into()));
}

async fn put_opens_a_folder_that_is_closed_to_writing(place: &Place) {
    place.sh("mkdir closed; touch closed/file; chmod 555 closed").await;

    put(place, "closed/file", None).await;

    assert_eq!(place.names("closed").await, [""; 0]);
}
