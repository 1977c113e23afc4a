//! Which model to talk to, from flags, the configuration and the environment, in that order.

use std::{fmt, time::Duration};

use genai::adapter::AdapterKind;
use serde::Deserialize;
use url::Url;

use super::Options;
use crate::{
    caller::Environment,
    config::JsonFile,
    diagnostic::shorten,
    error::{Error, ErrorCode, Result},
};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(300);

/// It has no `Debug`, because it holds a key.
pub struct Provider {
    pub name: &'static str,
    pub adapter: AdapterKind,
    /// It ends in `/`, which the library needs.
    pub base_url: Url,
    pub key: Option<String>,
    pub model: String,
    /// How long it may stay silent.
    pub patience: Duration,
}

struct Known {
    name: &'static str,
    adapter: AdapterKind,
    base_url: &'static str,
    key_variables: &'static [&'static str],
}

#[rustfmt::skip]
const KNOWN: &[Known] = &[
    Known { name: "openai", adapter: AdapterKind::OpenAI, base_url: "https://api.openai.com/v1", key_variables: &["OPENAI_API_KEY"] },
    Known { name: "anthropic", adapter: AdapterKind::Anthropic, base_url: "https://api.anthropic.com", key_variables: &["ANTHROPIC_API_KEY"] },
    Known { name: "openrouter", adapter: AdapterKind::OpenRouter, base_url: "https://openrouter.ai/api/v1", key_variables: &["OPENROUTER_API_KEY"] },
    Known { name: "gemini", adapter: AdapterKind::Gemini, base_url: "https://generativelanguage.googleapis.com", key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"] },
    Known { name: "ollama", adapter: AdapterKind::Ollama, base_url: "http://localhost:11434", key_variables: &[] },
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section {
    api_key: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
}

impl Provider {
    pub fn choose(config: &JsonFile, options: &Options, env: &Environment) -> Result<Self> {
        let unset = |what: &str| {
            let hint = format!(
                "pass --provider and --model, or set `provider` and its `model` and `apiKey` in {}",
                config.path.display()
            );
            Error::new(ErrorCode::InvalidConfig, what).hint(hint)
        };
        // A key in the environment never picks a provider: that would send it where nobody chose.
        let name = options
            .provider
            .clone()
            .or(config.section("provider")?)
            .ok_or_else(|| unset("no model is configured"))?;
        let known = KNOWN.iter().find(|known| known.name == name).ok_or_else(|| {
            let names = KNOWN.iter().map(|known| known.name).collect::<Vec<_>>().join(", ");
            unset(&format!("the provider `{}` is not one of {names}", shorten(&name, 40)))
        })?;
        let section: Section = config.section(known.name)?;
        let given = |value: Option<String>| {
            value.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
        };
        let model = given(options.model.clone().or(section.model))
            .ok_or_else(|| unset(&format!("no model is configured for {name}")))?;
        let from_env = || {
            known
                .key_variables
                .iter()
                .find_map(|variable| Some(env.get(variable)?.to_str()?.to_owned()))
        };
        let (key, custom_url) = (
            given(section.api_key).or_else(|| given(from_env())),
            given(options.base_url.clone().or(section.base_url)),
        );
        if let (None, None, Some(variable)) = (&key, &custom_url, known.key_variables.first()) {
            return Err(unset(&format!("{name} has no API key, and {variable} is not set")));
        }

        let base_url = Url::parse(custom_url.as_deref().unwrap_or(known.base_url))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base_url =
            base_url.ok_or_else(|| unset("the base URL is not an http or https address"))?;
        // These two providers' own SDKs take an address without the version.
        let path = match (known.adapter, base_url.path().trim_end_matches('/')) {
            (AdapterKind::Anthropic, "") => "/v1/".to_owned(),
            (AdapterKind::Gemini, "") => "/v1beta/".to_owned(),
            (_, path) => format!("{path}/"),
        };
        base_url.set_path(&path);
        // Under `/v1`, Ollama speaks OpenAI's protocol.
        let adapter = if known.adapter == AdapterKind::Ollama && path.ends_with("/v1/") {
            AdapterKind::OpenAI
        } else {
            known.adapter
        };
        let patience = env.seconds("AUTOHAND_MODEL_TIMEOUT").unwrap_or(DEFAULT_PATIENCE);
        Ok(Self { name: known.name, adapter, base_url, key, model, patience })
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.model, self.name)
    }
}
