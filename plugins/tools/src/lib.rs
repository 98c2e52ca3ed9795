//! The built-in tools, with dsh's names, parameters and result markers.

mod files;
mod jobs;
mod more;
mod shell;
mod terminal;
mod todo;
mod unread;

use kernel::Catalog;

pub fn install(catalog: &mut Catalog) {
    files::install(catalog);
    catalog
        .add(shell::ShellPlugin)
        .add(jobs::JobsPlugin)
        .add(terminal::TerminalPlugin)
        .add(todo::TodoPlugin)
        .add(more::MorePlugin);
}
