//! JSON messages in a byte stream, each after a `Content-Length` header.

use serde_json::Value;

const MAX_HEADER_BYTES: usize = 4096;
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub(crate) fn frame(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// Takes the first message out of `buffer`, if all of it is there.
pub(crate) fn take(buffer: &mut Vec<u8>) -> Result<Option<Value>, String> {
    let foreign = || {
        let start = String::from_utf8_lossy(&buffer[..buffer.len().min(80)]);
        format!("wrote something that is not LSP: {start:?}")
    };
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let (start, headers) = match httparse::parse_headers(buffer, &mut headers) {
        Ok(httparse::Status::Complete(parsed)) => parsed,
        Ok(httparse::Status::Partial) if buffer.len() <= MAX_HEADER_BYTES => return Ok(None),
        _ => return Err(foreign()),
    };
    let length = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    let length: usize = length.ok_or_else(foreign)?;
    if length > MAX_MESSAGE_BYTES {
        return Err(format!("sent a message of over {} MB", MAX_MESSAGE_BYTES >> 20));
    }
    let Some(body) = buffer.get(start..start + length) else { return Ok(None) };
    let message =
        serde_json::from_slice(body).map_err(|error| format!("sent bad JSON: {error}"))?;
    buffer.drain(..start + length);
    Ok(Some(message))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn messages_survive_being_cut_at_any_byte() {
        let sent = [json!({"text": "名前 🦀"}), json!({"id": 2})];
        let (mut buffer, mut received) = (Vec::new(), Vec::new());
        for byte in sent.iter().flat_map(frame) {
            buffer.push(byte);
            received.extend(take(&mut buffer).unwrap());
        }
        assert_eq!(received, sent);
    }

    #[test]
    fn an_oversized_message_is_refused_by_its_header() {
        let refusal = take(&mut b"Content-Length: 99999999999\r\n\r\n".to_vec()).unwrap_err();
        assert_eq!(refusal, "sent a message of over 32 MB");
    }
}
