//! The control plane: making, finding, prolonging and deleting sandboxes.

use std::time::{Duration, SystemTime};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::http::{E2bRequest, Response, decode_query};
use super::machine::Machine;
use super::{E2B_KEY, E2bSandbox, State};

type Answer = Result<Response, Response>;

const CREATE_FIELDS: &str = "templateID timeout metadata envVars allow_internet_access network \
    autoPause autoPauseMemory autoResume secure mcp iam volumeMounts";

pub struct Record {
    pub id: String,
    pub token: Option<String>,
    pub machine: Machine,
    asked: Value,
    idempotency_key: Option<String>,
    started_at: SystemTime,
    end_at: SystemTime,
    is_deleted: bool,
    is_expired: bool,
}

impl Record {
    pub fn is_running(&self) -> bool {
        !self.is_deleted && !self.is_expired
    }

    pub fn expire(&mut self) {
        self.machine.stop();
        self.is_expired = true;
    }

    pub fn expire_if_due(&mut self) {
        if self.is_running() && self.end_at <= SystemTime::now() {
            self.expire();
        }
    }

    pub fn view(&self) -> E2bSandbox {
        E2bSandbox {
            id: self.id.clone(),
            metadata: self.asked.get("metadata").cloned().unwrap_or(json!({})),
            has_internet: self.asked["allow_internet_access"] != false,
            is_deleted: self.is_deleted,
            is_expired: self.is_expired,
            end_at: self.end_at,
            root: self.machine.root(),
        }
    }

    /// What creating and connecting return. It has no `endAt`.
    fn summary(&self) -> Value {
        let mut summary = json!({
            "sandboxID": self.id, "templateID": self.asked["templateID"],
            "clientID": "6532622b", "envdVersion": "0.6.13",
        });
        if let Some(token) = &self.token {
            summary["envdAccessToken"] = json!(token);
        }
        summary
    }

    fn details(&self) -> Value {
        let time = |time| humantime::format_rfc3339_nanos(time).to_string();
        let mut details = json!({
            "startedAt": time(self.started_at), "endAt": time(self.end_at), "state": "running",
            "cpuCount": 2, "memoryMB": 512, "diskSizeMB": 10240, "metadata": self.view().metadata,
            "pausedRetentionSeconds": null, "expiresAt": null,
        });
        details.as_object_mut().unwrap().append(self.summary().as_object_mut().unwrap());
        details
    }
}

pub fn answer(state: &mut State, request: &E2bRequest, body: &[u8]) -> Response {
    route(state, request, body).unwrap_or_else(|refusal| refusal)
}

fn route(state: &mut State, request: &E2bRequest, body: &[u8]) -> Answer {
    if request.header("x-api-key") != Some(E2B_KEY) {
        return Err(Response::error(401, "Invalid API key"));
    }
    let body: Value = match body {
        [] => json!({}),
        _ if request.header("content-type") != Some("application/json") => {
            return Err(invalid("the body must be application/json"));
        }
        _ => serde_json::from_slice(body).map_err(|error| invalid(&error.to_string()))?,
    };
    let parts: Vec<_> = request.path.split('/').skip(1).collect();
    let (id, action) = match (request.method.as_str(), &parts[..]) {
        ("POST", ["v2", "sandboxes"]) => return create(state, request, body, true),
        ("POST", ["sandboxes"]) => return create(state, request, body, false),
        ("GET", ["v2", "sandboxes"]) => return list(state, request),
        (method @ ("GET" | "DELETE"), ["sandboxes", id]) => (id, method),
        ("POST", ["sandboxes", id, action @ ("timeout" | "refreshes" | "connect")])
        | ("POST", ["v2", "sandboxes", id, action @ "connect"]) => (id, *action),
        _ => return Err(Response::error(404, "no matching operation was found")),
    };
    let longest_life = state.longest_life;
    let record = state.running(id).ok_or_else(|| Response::error(404, "sandbox not found"))?;
    let latest = record.started_at + longest_life;
    let from_now = |life| latest.min(SystemTime::now() + life);
    match action {
        "GET" => return Ok(Response::json(200, &record.details())),
        "DELETE" => {
            record.machine.stop();
            record.is_deleted = true;
        }
        "timeout" => record.end_at = from_now(seconds(&body, "timeout", None)?),
        "refreshes" => {
            let life = seconds(&body, "duration", Some(15))?;
            if life.as_secs() > 3600 {
                return Err(invalid("duration must be at most 3600"));
            }
            record.end_at = record.end_at.max(from_now(life));
        }
        _ => {
            record.end_at = record.end_at.max(from_now(seconds(&body, "timeout", Some(300))?));
            return Ok(Response::json(200, &record.summary()));
        }
    }
    Ok(Response::empty())
}

fn create(state: &mut State, request: &E2bRequest, asked: Value, is_v2: bool) -> Answer {
    check_new(&asked)?;
    let life = seconds(&asked, "timeout", Some(if is_v2 { 300 } else { 15 }))?;
    if life > state.longest_life {
        return Err(invalid("Timeout cannot be greater than the plan's limit"));
    }
    let key = request.header("idempotency-key").filter(|_| is_v2);
    if let Some(key) = key {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if !(1..=255).contains(&key.len()) || !key.bytes().all(is_allowed) {
            return Err(invalid("Idempotency-Key must be 1 to 255 of a-z, 0-9 and -"));
        }
        let mut records = state.sandboxes.iter();
        if let Some(first) = records.find(|it| it.idempotency_key.as_deref() == Some(key)) {
            return Ok(Response::json(201, &first.summary()));
        }
    }
    if state.is_stopped {
        return Err(Response::error(503, "no capacity"));
    }
    let id = format!("i{:020}", state.sandboxes.len() + 1);
    let machine = Machine::start(&asked["envVars"], &state.shared);
    let started_at = SystemTime::now();
    let record = Record {
        token: (is_v2 || asked["secure"] == true).then(|| format!("token-of-{id}")),
        idempotency_key: key.map(str::to_owned),
        end_at: started_at + life,
        is_deleted: false,
        is_expired: false,
        id,
        machine,
        asked,
        started_at,
    };
    let response = Response::json(201, &record.summary());
    state.sandboxes.push(record);
    Ok(response)
}

fn check_new(asked: &Value) -> Result<(), Response> {
    if !asked["templateID"].is_string() {
        return Err(invalid("templateID is required"));
    }
    for (name, value) in asked.as_object().unwrap() {
        if !CREATE_FIELDS.split(' ').any(|known| known == name) {
            return Err(invalid(&format!("unknown field {name}")));
        }
        let has_strings = value.as_object().is_some_and(|map| map.values().all(Value::is_string));
        if matches!(name.as_str(), "metadata" | "envVars") && !has_strings {
            return Err(invalid(&format!("{name} must map strings to strings")));
        }
    }
    Ok(())
}

fn list(state: &State, request: &E2bRequest) -> Answer {
    let number = |name: &str, default: usize| match request.query.get(name) {
        Some(text) => text.parse().map_err(|_| invalid(&format!("invalid {name}"))),
        None => Ok(default),
    };
    let (limit, before) = (number("limit", 100)?, number("nextToken", usize::MAX)?);
    if !(1..=100).contains(&limit) {
        return Err(invalid("limit must be from 1 to 100"));
    }
    // A query inside the query, which the SDKs encode once more as a whole.
    let filter = request.query.get("metadata").map_or("", String::as_str);
    let wanted = decode_query(&percent_decode_str(filter).decode_utf8_lossy());
    let wants_running = request.query.get("state").is_none_or(|states| states.contains("running"));
    let found = state.sandboxes.iter().enumerate().take(before).rev().filter(|(_, record)| {
        let matches = wanted.iter().all(|(key, value)| record.asked["metadata"][key] == **value);
        matches && wants_running && record.is_running()
    });
    let found: Vec<_> = found.collect();
    let page = found.iter().take(limit).map(|(_, record)| {
        let mut details = record.details();
        details.as_object_mut().unwrap().remove("envdAccessToken");
        details
    });
    let mut response = Response::json(200, &page.collect());
    if found.len() > limit {
        response.headers.insert("x-next-token".to_owned(), found[limit - 1].0.to_string());
    }
    Ok(response)
}

fn seconds(body: &Value, name: &str, default: Option<u64>) -> Result<Duration, Response> {
    let count = body.get(name).map_or(default, Value::as_u64).filter(|&count| count < 1 << 31);
    count.map(Duration::from_secs).ok_or_else(|| invalid(&format!("{name} must be seconds")))
}

fn invalid(message: &str) -> Response {
    Response::error(400, message)
}
