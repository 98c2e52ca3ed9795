//! `read_image`: shows the model a picture, if every provider would accept it. One that is
//! refused would stay in the history and fail each later request.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::{ImageSize, ImageType};
use kernel::message::{Image, Part};
use kernel::world::Access;
use kernel::{Agent, Effect, Output, Result, Tool, ToolContext};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::access::{Files, cannot, envelope};

/// 5 MB once it is in Base64.
const MAX_BYTES: u64 = 3_750_000;
const MAX_SIDE: usize = 8000;

pub struct ReadImage(pub Files);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    file_path: PathBuf,
}

impl Tool for ReadImage {
    const NAME: &str = "read_image";
    const DESCRIPTION: &str = "View a PNG, JPEG, WebP or GIF file.";
    type Args = Args;

    fn effect(&self, _: &Args) -> Effect {
        Effect::Read
    }

    fn is_available(&self, agent: &Agent) -> bool {
        agent.model_info().is_ok_and(|model| model.accepts_images)
    }

    async fn call(&self, cx: &ToolContext, args: Args) -> Result<Output> {
        let (Self(files), path) = (self, cx.agent.resolve(&args.file_path));
        let file = (files.world.read(&files.sandbox.policy(&cx.agent), &path, 0, MAX_BYTES).await)
            .map_err(|error| files.fault(cx, Access::Read, &path, error))?;
        let too_large = |limit: String| {
            cannot("FS_TOO_LARGE", "read", &path, format_args!("the image is over {limit}"))
                .hint("Make a smaller copy and read that.")
        };
        if !file.at_end {
            return Err(too_large(format!("{MAX_BYTES} bytes")));
        }
        let (media_type, ImageSize { width, height }) = identify(&file.bytes).ok_or_else(|| {
            cannot("FS_NOT_IMAGE", "read", &path, "not a PNG, JPEG, WebP or GIF image")
        })?;
        if width.max(height) > MAX_SIDE {
            return Err(too_large(format!("{MAX_SIDE} px a side")));
        }

        let bytes = file.bytes.len();
        let summary = format!("{media_type} image, {width}x{height} px, {bytes} bytes");
        let mut output = Output::text(envelope(&path, "image", &summary));
        let base64 = BASE64_STANDARD.encode(&file.bytes);
        output.content.push(Part::Image(Image { media_type: media_type.into(), base64 }));
        let image =
            json!({"mediaType": media_type, "width": width, "height": height, "bytes": bytes});
        Ok(output.with_value(json!({"path": path.to_string_lossy(), "image": image})))
    }
}

fn identify(bytes: &[u8]) -> Option<(&'static str, ImageSize)> {
    let media_type = match imagesize::image_type(bytes).ok()? {
        ImageType::Png => "image/png",
        ImageType::Jpeg => "image/jpeg",
        ImageType::Webp => "image/webp",
        ImageType::Gif => "image/gif",
        _ => return None,
    };
    let size = imagesize::blob_size(bytes).ok().filter(|size| size.width.min(size.height) > 0)?;
    Some((media_type, size))
}
