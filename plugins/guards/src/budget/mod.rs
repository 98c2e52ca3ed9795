//! What a run spends, and when it has to stop.

mod account;
mod command;
mod limits;
mod meter;
mod novelty;
mod progress;

use kernel::Catalog;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog.add(limits::Budget).add(meter::TokenMeter).add(progress::ProgressWatch);
}
