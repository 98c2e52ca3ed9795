use std::sync::LazyLock;

use kernel::event::{
    AssistantSaid, CallStarted, Checkpoint, Dropped, Position, TurnEnd, TurnStart, UserSaid,
};
use kernel::message::{
    AssistantMessage, Block, Image, Part, Source, ToolCall, ToolResult, UserMessage,
};
use kernel::model::{Effort, Finish};
use kernel::tool::ToolSpec;
use kernel::{Delivery, Event, History, Queued, Record, SessionState, TurnEnding};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;
use testkit::{Protocol, check_request, signature};

use super::*;
use crate::settings::{Api, Dialect};

const APIS: [(Api, Protocol); 3] = [
    (Api::Messages, Protocol::Messages),
    (Api::Chat, Protocol::Chat),
    (Api::Responses, Protocol::Responses),
];
const MODELS: [(&str, &str, Dialect); 5] = [
    ("deepseek-official", "deepseek-flash", Dialect::DeepSeek),
    ("deepseek-official", "deepseek-v4-pro", Dialect::DeepSeek),
    ("anthropic", "claude-test", Dialect::Anthropic),
    ("openai", "gpt-test", Dialect::OpenAi),
    ("ollama", "small", Dialect::Plain),
];

fn shape(api: Api, (provider, model, dialect): (&str, &str, Dialect)) -> Shape {
    Shape {
        api,
        dialect,
        provider: provider.into(),
        model: model.into(),
        effort: Some(Effort::High),
        thinking_budget: None,
        accepts_images: model != "small",
        cache_key: "session".into(),
    }
}

/// One allocation, as in a session: the kept prefix is for that very prompt.
static PROMPT: LazyLock<Arc<Prompt>> = LazyLock::new(|| {
    let parameters = json!({"type": "object"});
    let tool = ToolSpec { name: "bash".into(), description: "Runs.".into(), parameters };
    Arc::new(Prompt { system: "Be brief.".into(), tools: vec![tool] })
});

fn body(shape: &Shape, history: &History) -> Vec<u8> {
    encode(shape, &PROMPT, history.transcript(), 100).unwrap().concat()
}

fn one_of(texts: &'static [&str]) -> impl Strategy<Value = String> {
    select(texts).prop_map(String::from)
}

fn any_text() -> impl Strategy<Value = String> {
    one_of(&["", " \n", "words", "\"quoted\\\" \u{0} 世界"])
}

fn any_id() -> impl Strategy<Value = String> {
    one_of(&["", "a", "b", "c", "functions.bash:0", "call_0001"])
}

fn any_parts() -> impl Strategy<Value = Vec<Part>> {
    let image = Part::Image(Image { media_type: "image/png".into(), base64: "AAAA".into() });
    vec(prop_oneof![3 => any_text().prop_map(Part::Text), 1 => Just(image)], 0..3)
}

fn any_reply(
    (provider, model, _): (&'static str, &'static str, Dialect),
) -> impl Strategy<Value = Message> {
    let reasoning = any_text().prop_map(move |text| {
        let signed = signature(model, &text);
        let opaque = json!({"signature": signed, "encrypted": signed});
        Block::Reasoning { text, opaque: Some(opaque.into()) }
    });
    let name = one_of(&["bash", "", "a tool<｜"]);
    let arguments = one_of(&["", "{}", r#"{"a": [1]}"#, r#"{"a""#, "[]", r#"{"a":"\ud800"}"#]);
    let call = (any_id(), name, arguments).prop_map(|(id, name, arguments)| {
        Block::Call(ToolCall { id, name, arguments, opaque: None })
    });
    vec(prop_oneof![any_text().prop_map(Block::text), reasoning, call], 0..5).prop_map(
        move |blocks| {
            Message::Assistant(AssistantMessage {
                provider: provider.into(),
                model: model.into(),
                blocks,
            })
        },
    )
}

fn any_message() -> impl Strategy<Value = Message> {
    prop_oneof![
        any_parts()
            .prop_map(|content| Message::User(UserMessage { source: Source::User, content })),
        select(&MODELS).prop_flat_map(any_reply),
        (any_id(), any_parts()).prop_map(|(call_id, content)| {
            Message::Tool(ToolResult { call_id, content, error: None })
        }),
    ]
}

fn said(message: Message) -> Event {
    match message {
        Message::User(message) => Event::User(UserSaid { message, queued: Some(0) }),
        Message::Assistant(message) => {
            Event::Assistant(AssistantSaid { message, finish: Finish::Stop, usage: None })
        }
        Message::Tool(result) => Event::ToolResult(result),
    }
}

fn any_event() -> impl Strategy<Value = Event> {
    let (at, message) = (Position { turn: 1, step: 1 }, UserMessage::human("Later."));
    let bookkeeping = select(vec![
        Event::Prompt(PROMPT.clone()),
        Event::Queued(Queued { id: 0, delivery: Delivery::Steer, message }),
        Event::Dropped(Dropped { ids: vec![0] }),
        Event::TurnStart(TurnStart { turn: 1 }),
        Event::TurnEnd(TurnEnd { turn: 1, reason: TurnEnding::Interrupted }),
        Event::StepStart(at),
        Event::StepEnd(at),
    ]);
    let call = any_id().prop_map(|call_id| {
        let (name, arguments) = ("bash".into(), "{}".into());
        Event::ToolCall(CallStarted { call_id, name, arguments, parent: None })
    });
    let checkpoint = vec(any_message().prop_map(Arc::new), 0..6).prop_map(|messages| {
        let state = SessionState { history: messages.into(), ..SessionState::default() };
        Event::Checkpoint(Box::new(Checkpoint { reason: "a rewrite".into(), state }))
    });
    prop_oneof![14 => any_message().prop_map(said), 3 => bookkeeping, 2 => call, 1 => checkpoint]
}

/// The event as a resume reads it.
fn stored(event: &Event) -> Event {
    let line = serde_json::to_string(&Record { seq: 0, time: 0, event: event.clone() }).unwrap();
    serde_json::from_str::<Record>(&line).unwrap().event
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_events_give_a_history_that_every_protocol_accepts_live_and_resumed(
        events in vec(any_event(), 0..24),
        model in select(&MODELS),
    ) {
        let last = said(Message::User(UserMessage::human("Go on.")));
        for (api, protocol) in APIS {
            // Vendors that sign their reasoning do so in one protocol.
            if matches!((model.2, api), (Dialect::Anthropic | Dialect::OpenAi, Api::Chat)) {
                continue;
            }
            let shape = shape(api, model);
            let (mut live, mut resumed) = (SessionState::default(), SessionState::default());
            for event in events.iter().chain([&last]) {
                live.apply(event.clone());
                body(&shape, &live.history);
                resumed.apply(stored(event));
            }
            let kept = body(&shape, &live.history);
            prop_assert_eq!(&kept, &body(&shape, &resumed.history), "a resume changed the body");
            let sent: Value = serde_json::from_slice(&kept).unwrap();
            prop_assert_eq!(check_request(protocol, &sent), Ok(()), "{}", sent);
        }
    }
}

#[test]
fn a_step_shares_the_chunks_of_the_step_before() {
    let shape = shape(Api::Messages, MODELS[0]);
    let mut history = History::default();
    let mut before: Vec<Bytes> = Vec::new();
    for _ in 0..100 {
        let blocks = vec![Block::text("Noted.")];
        let reply = AssistantMessage { provider: "other".into(), model: "other".into(), blocks };
        history.push(Arc::new(Message::Assistant(reply)));
        history.push(Arc::new(Message::User(UserMessage::human("word ".repeat(1000)))));
        let chunks = encode(&shape, &PROMPT, history.transcript(), 100).unwrap();
        before.pop();
        assert!(before.iter().zip(&chunks).all(|(old, new)| old.as_ptr() == new.as_ptr()));
        assert!(chunks.last().unwrap().len() < 2 * CHUNK_BYTES);
        before = chunks;
    }
    assert_eq!(before.concat(), body(&shape, &history.clone()));
}

#[test]
fn an_older_view_or_another_model_does_not_get_the_kept_prefix() {
    let mut history = History::default();
    history.push(Arc::new(Message::User(UserMessage::human("First."))));
    let (older, flash) = (history.transcript().clone(), shape(Api::Chat, MODELS[0]));
    let first = body(&flash, &history);
    let blocks = vec![Block::text("Yes.")];
    let reply = AssistantMessage { provider: "other".into(), model: "other".into(), blocks };
    history.push(Arc::new(Message::Assistant(reply)));
    history.push(Arc::new(Message::User(UserMessage::human("Second."))));
    body(&flash, &history);

    let local = shape(Api::Chat, MODELS[4]);
    assert_eq!(body(&local, &history), body(&local, &history.clone()));
    body(&flash, &history);
    assert_eq!(encode(&flash, &PROMPT, &older, 100).unwrap().concat(), first);
}
