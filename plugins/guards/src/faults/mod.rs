//! Outlasting a provider that fails and a model that babbles.

mod answer;
mod markup;
mod pace;
mod poison;
mod repetition;
mod retry;
mod stream;

use kernel::Catalog;

pub(crate) fn install(catalog: &mut Catalog) {
    catalog
        .add(stream::StreamWatch)
        .add(answer::AnswerCheck)
        .add(pace::Pace)
        .add(retry::Retry)
        .add(poison::SetAside);
}
