//! Getting one reply from a model: routing, the `llm/stream` chain and recovery.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::event::AssistantSaid;
use crate::message::{AssistantMessage, Block};
use crate::model::{
    Delta, ErrorKind, Finish, ModelError, ModelInfo, Reply, Request, Route, Sink, Usage,
};
use crate::points::{AroundStream, Observer, Recovery, RequestError, Routing};
use crate::turn::Halt;
use crate::{Agent, CancellationToken, Entry, Event, Model, Result, TurnEnding, closest};

/// The rest of the `llm/stream` chain.
#[derive(Clone, Copy)]
pub struct NextStream<'a> {
    wrappers: &'a [Arc<Entry<dyn AroundStream>>],
}

impl<'a> NextStream<'a> {
    pub fn run(
        self,
        agent: &'a Agent,
        request: &'a Request,
        sink: Sink<'a>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        match self.wrappers.split_first() {
            Some((first, wrappers)) => first.stream(agent, request, sink, Self { wrappers }),
            None => {
                Box::pin(async move { agent.model(&request.route)?.complete(request, sink).await })
            }
        }
    }
}

impl Agent {
    /// The model that this agent's next request would go to.
    pub fn route(&self) -> Result<Route> {
        let mut route = Route::default();
        for listener in self.kernel().all::<dyn Routing>().iter() {
            listener.route(self, &mut route)?;
        }
        Ok(route)
    }

    pub fn model_info(&self) -> Result<ModelInfo> {
        let route = self.route()?;
        Ok(self.model(&route)?.info(&route.model))
    }

    pub fn cost(&self, route: &Route, usage: &Usage) -> Option<f64> {
        self.model(route).ok()?.cost(&route.model, usage)
    }

    /// Whether `request` stands apart from this session's conversation. Its `cache_key` then says
    /// what it is for.
    pub fn is_aside(&self, request: &Request) -> bool {
        *request.cache_key != *self.id()
    }

    pub fn prompt_tokens(&self, request: &Request) -> u64 {
        if self.is_aside(request) {
            return request.prompt.estimated_tokens() + request.transcript.estimated_tokens();
        }
        self.state(|state| state.prompt_tokens(&request.transcript))
    }

    /// The request that would continue this session as it stands.
    pub async fn request(&self) -> Result<Request> {
        Ok(Request {
            prompt: self.prompt().await?,
            route: self.route()?,
            transcript: self.state(|state| state.history.transcript().clone()),
            cache_key: self.id().into(),
        })
    }

    /// Makes one attempt on this agent's account. Plugins use it for requests of their own.
    pub async fn complete(&self, request: &Request, sink: Sink<'_>) -> Result<Reply, ModelError> {
        let wrappers = self.kernel().all::<dyn AroundStream>();
        NextStream { wrappers: &wrappers }.run(self, request, sink).await
    }

    /// Gets the step's reply, for as long as listeners can recover from failures, and logs it.
    pub(crate) async fn next_reply(
        &self,
        cancel: &CancellationToken,
    ) -> Result<AssistantSaid, Halt> {
        let mut failures = Vec::new();
        loop {
            let request = self.request().await?;
            let outcome = self.attempt(&request, cancel).await;
            // With the last view of history gone, appending to it copies nothing.
            let Route { provider, model, .. } = { request }.route;
            match outcome {
                Ok(Reply { blocks, finish, usage }) => {
                    let message = AssistantMessage { provider, model, blocks };
                    let renamed = self.state(|state| state.history.with_usable_ids(&message));
                    let said = AssistantSaid { message: renamed.unwrap_or(message), finish, usage };
                    self.log(Event::Assistant(said.clone()))?;
                    return Ok(said);
                }
                Err(failure) => failures.push(failure),
            }
            cancel.run_until_cancelled(self.recover(&failures)).await.ok_or(Halt::ABORTED)??;
            cancel.run_until_cancelled(self.enter(None)).await.ok_or(Halt::ABORTED)??;
        }
    }

    /// If it is cancelled or cut short, the text so far is the reply.
    async fn attempt(
        &self,
        request: &Request,
        cancel: &CancellationToken,
    ) -> Result<Reply, ModelError> {
        let observers = self.kernel().all::<dyn Observer>();
        let streamed = Mutex::new(String::new());
        let sink = |delta: Delta<'_>| {
            if let Delta::Text(text) = delta {
                streamed.lock().push_str(text);
            }
            observers.iter().for_each(|observer| observer.delta(self, delta));
        };
        let outcome = tokio::select! {
            biased;
            () = self.urged() => None,
            outcome = cancel.run_until_cancelled(self.complete(request, &sink)) => outcome,
        };
        outcome.unwrap_or_else(|| {
            let blocks = vec![Block::text(streamed.lock().as_str())];
            Ok(Reply { blocks, finish: Finish::Interrupted, usage: None })
        })
    }

    async fn recover(&self, failures: &[ModelError]) -> Result<(), Halt> {
        for listener in self.kernel().all::<dyn RequestError>().iter() {
            match listener.consult(listener.recover(self, failures)).await? {
                None | Some(Recovery::Pass) => {}
                Some(Recovery::Retry) => return Ok(()),
                Some(Recovery::Stop(reason)) => return Err(Halt(TurnEnding::Stopped { reason })),
            }
        }
        failures.last().map_or(Ok(()), |last| Err(crate::Fault::from(last.clone()).into()))
    }

    pub fn model(&self, route: &Route) -> Result<Arc<dyn Model>, ModelError> {
        let models = self.kernel().all::<dyn Model>();
        if let Some(model) = models.iter().find(|model| model.provider() == route.provider) {
            return Ok(model.item.clone());
        }
        let known: Vec<_> = models.iter().map(|model| model.provider()).collect();
        let hint = match closest(&route.provider, known.iter().copied()) {
            Some(meant) => format!("Did you mean `{meant}`?"),
            None => format!("The providers are: {}.", known.join(", ")),
        };
        let message = format!("there is no model provider called {:?}", route.provider);
        Err(ModelError::new(ErrorKind::NoAdapter, message).hint(hint))
    }
}
