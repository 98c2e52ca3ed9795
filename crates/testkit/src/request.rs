//! A request as the scripted model received it, read the same way in every protocol.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Messages,
    Chat,
    Responses,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Messages, Self::Chat, Self::Responses];

    /// The value of the `api` setting that selects it.
    pub fn api(self) -> &'static str {
        match self {
            Self::Messages => "anthropic-messages",
            Self::Chat => "openai-completions",
            Self::Responses => "openai-responses",
        }
    }

    pub(crate) fn of(path: &str) -> Option<Self> {
        let path = path.split('?').next()?;
        Self::ALL.into_iter().find(|protocol| {
            path.ends_with(match protocol {
                Self::Messages => "/v1/messages",
                Self::Chat => "/chat/completions",
                Self::Responses => "/responses",
            })
        })
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    pub protocol: Protocol,
    pub path: String,
    pub body: Value,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) text: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// In lower case, as they were sent.
    pub fn header_names(&self) -> Vec<&str> {
        self.headers.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The whole body, as it was sent.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The conversation, in the protocol's own shape.
    pub fn messages(&self) -> &[Value] {
        list(&self.body[if self.protocol == Protocol::Responses { "input" } else { "messages" }])
    }

    pub fn system(&self) -> String {
        match self.protocol {
            Protocol::Messages => texts(&self.body["system"]).join("\n"),
            Protocol::Chat => self.contents_of("system").flat_map(texts).collect(),
            Protocol::Responses => string(&self.body["instructions"]).into(),
        }
    }

    /// Each piece of user text, oldest first. Tool results are not among them.
    pub fn user_texts(&self) -> Vec<String> {
        self.contents_of("user").flat_map(texts).map(String::from).collect()
    }

    pub fn was_told(&self, cue: &str) -> bool {
        self.user_texts().iter().any(|text| text.contains(cue))
    }

    pub fn tool_names(&self) -> Vec<String> {
        tool_names(&self.body).map(String::from).collect()
    }

    /// The text of each tool result, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let contents: Vec<_> = match self.protocol {
            Protocol::Messages => (self.contents_of("user").flat_map(list))
                .filter(|block| block["type"] == "tool_result")
                .map(|block| &block["content"])
                .collect(),
            Protocol::Chat => self.contents_of("tool").collect(),
            Protocol::Responses => {
                self.messages().iter().filter_map(|item| item.get("output")).collect()
            }
        };
        contents.into_iter().map(|content| texts(content).join("\n")).collect()
    }

    #[track_caller]
    pub fn last_tool_result(&self) -> String {
        self.tool_results().pop().expect("the request has no tool result")
    }

    /// Each image as a `data:` URL, wherever it is.
    pub fn images(&self) -> Vec<String> {
        self.messages().iter().flat_map(images).collect()
    }

    fn contents_of(&self, role: &str) -> impl Iterator<Item = &Value> {
        let spoken = self.messages().iter().filter(move |message| message["role"] == role);
        spoken.map(|message| &message["content"])
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Content is a string or a list of parts.
pub(crate) fn texts(content: &Value) -> Vec<&str> {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

pub(crate) fn tool_names(body: &Value) -> impl Iterator<Item = &str> {
    list(&body["tools"]).iter().map(|tool| string(&tool.get("function").unwrap_or(tool)["name"]))
}

pub(crate) fn images(value: &Value) -> Vec<String> {
    match string(&value["type"]) {
        "image" => {
            let [kind, data] = ["media_type", "data"].map(|key| string(&value["source"][key]));
            vec![format!("data:{kind};base64,{data}")]
        }
        "image_url" => vec![string(&value["image_url"]["url"]).into()],
        "input_image" => vec![string(&value["image_url"]).into()],
        _ => {
            list(&value["content"]).iter().chain(list(&value["output"])).flat_map(images).collect()
        }
    }
}
