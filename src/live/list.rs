//! Consistent, paged lists. Streaming lists are not used, because they fail on some API servers and etcd versions.

use super::api::{self, ApiError, ApiServer, Collection, Header, LONGEST_SILENCE};
use crate::{core::object::Str, json_list::Splitter};

const PAGE: usize = 500;

impl ApiServer {
    /// Hands the JSON of each object to `each` as it arrives, and returns the list's resource version.
    pub async fn list(
        &self,
        collection: &Collection,
        mut each: impl FnMut(&[u8]),
    ) -> Result<Str, ApiError> {
        let mut url = collection.url(format_args!("limit={PAGE}"));
        loop {
            let mut body = self.open(&url, LONGEST_SILENCE).await?;
            let mut splitter = Splitter::default();
            while let Some(chunk) = api::next_chunk(&mut body, LONGEST_SILENCE).await? {
                splitter.push(&chunk, |_, item| each(item));
                // A long list shares its thread with reviews.
                tokio::task::yield_now().await;
            }
            let Header { metadata } =
                serde_json::from_slice(&splitter.envelope()).map_err(ApiError::other)?;
            let token = api::escape(&metadata.r#continue.unwrap_or_default());
            if token.is_empty() {
                return Ok(metadata.resource_version);
            }
            url = collection.url(format_args!("limit={PAGE}&continue={token}"));
        }
    }
}
