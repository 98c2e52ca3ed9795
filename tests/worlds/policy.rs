//! What a policy lets file calls and commands do.

use std::path::Path;

use kernel::world::WorldError::Denied;
use kernel::world::{Access, Mode, Node, Policy};

use crate::assert_fails;
use crate::place::{Followed, Place};
use crate::search::search;

crate::cases![
    read_only_mode_changes_nothing,
    a_command_can_write_in_the_workspace_only_if_the_mode_allows_it,
    workspace_write_mode_changes_nothing_outside,
    a_link_does_not_lead_a_write_out_of_the_workspace,
    named_paths_and_full_access_may_be_written,
    hidden_paths_are_closed_but_for_their_readable_parts,
];

async fn assert_cannot_change(place: &Place, policy: &Policy, path: &Path) {
    let (world, link) = (&place.world, Node::Link("x".into()));
    assert!(!world.may_write(policy, path).await, "{}", path.display());
    assert_fails!(
        world.write(policy, path, b"new".into()).await,
        Denied { access: Access::Write, .. }
    );
    for node in [Some(&link), None] {
        assert_fails!(world.put(policy, path, node).await, Denied { access: Access::Write, .. });
    }
}

async fn read_only_mode_changes_nothing(place: &Place) {
    place.sh("printf old >file").await;
    let (policy, file) = (place.in_mode(Mode::ReadOnly), place.path("file"));

    assert_cannot_change(place, &policy, &file).await;
    assert_cannot_change(place, &policy, &place.path("new/file")).await;

    assert!(place.world.may_read(&policy, &file).await);
    assert_eq!(place.world.read(&policy, &file, 0, 9).await.unwrap().bytes, b"old");
    assert_eq!(place.names("").await, ["file"]);
}

async fn a_command_can_write_in_the_workspace_only_if_the_mode_allows_it(place: &Place) {
    place.sh("printf old >file").await;

    for (mode, content) in [(Mode::ReadOnly, "old"), (Mode::WorkspaceWrite, "new")] {
        let program = place.script("printf new >file; cat file");
        let process = place.world.spawn(&place.in_mode(mode), program).await.unwrap();
        let mut process = Followed::new(process);
        process.finish().await;

        assert_eq!(process.text(), content, "{mode}");
    }
}

async fn workspace_write_mode_changes_nothing_outside(place: &Place) {
    place.sh("printf old >../file").await;

    for path in [place.outside("file"), place.path("../file"), place.outside("workspace-2/new")] {
        assert_cannot_change(place, &place.policy, &path).await;
    }

    assert!(place.world.may_write(&place.policy, &place.path("new/file")).await);
    assert_eq!(place.read("../file").await.unwrap(), b"old");
    assert_eq!(place.names("..").await, ["file", "workspace"]);
}

async fn a_link_does_not_lead_a_write_out_of_the_workspace(place: &Place) {
    place.sh("printf old >../file; ln -s .. up; ln -s ../file link; ln -s ../new dangling").await;

    assert_cannot_change(place, &place.policy, &place.path("up/file")).await;
    for (name, target) in [("link", "file"), ("dangling", "new"), ("up/new/deep", "new/deep")] {
        let outcome = place.write(name, "new").await;
        let is_denied =
            matches!(&outcome, Err(Denied { path, .. }) if *path == place.outside(target));
        assert!(is_denied, "{name}: {outcome:?}");
        assert!(!place.world.may_write(&place.policy, &place.path(name)).await, "{name}");
    }

    assert_eq!(place.sh("ls ..; cat ../file").await, "file\nworkspace\nold");
}

async fn named_paths_and_full_access_may_be_written(place: &Place) {
    place.sh("mkdir ../granted").await;
    let granting =
        Policy { writable: vec![place.outside("granted")], ..place.in_mode(Mode::ReadOnly) };

    for (policy, name) in [(&granting, "granted/a"), (&place.in_mode(Mode::DangerFullAccess), "b")]
    {
        assert!(place.world.may_write(policy, &place.outside(name)).await, "{name}");
        place.world.write(policy, &place.outside(name), name.into()).await.unwrap();
    }

    assert_eq!(place.sh("cat ../granted/a ../b").await, "granted/ab");
    assert_cannot_change(place, &granting, &place.path("file")).await;
}

async fn hidden_paths_are_closed_but_for_their_readable_parts(place: &Place) {
    place
        .sh("mkdir vault; echo word | tee vault/key vault/notes plain; ln -s vault/key link")
        .await;
    let (vault, notes) = (place.path("vault"), place.path("vault/notes"));
    let hiding = Policy { hidden: vec![vault.clone()], ..place.policy.clone() };
    let policy = Policy { readable: vec![notes.clone()], ..hiding.clone() };
    let world = &place.world;

    for path in [place.path("vault/key"), place.path("link")] {
        assert!(!world.may_read(&policy, &path).await);
        assert_fails!(world.read(&policy, &path, 0, 9).await, Denied { access: Access::Read, .. });
    }
    assert_fails!(world.list(&hiding, &vault).await, Denied { .. });
    assert_fails!(world.grep(&hiding, search(place, "word", "vault")).await, Denied { .. });
    assert_cannot_change(place, &policy, &notes).await;

    assert_eq!(world.read(&policy, &notes, 0, 9).await.unwrap().bytes, b"word\n");
    let globbed = world.glob(&hiding, search(place, "*", "")).await.unwrap();
    assert_eq!((globbed.items, globbed.total), (vec![place.path("plain")], 1));
    assert_eq!(world.grep(&hiding, search(place, "word", "")).await.unwrap().total, 1);
}
