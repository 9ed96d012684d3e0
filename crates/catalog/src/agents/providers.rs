//! The model providers among which some agents let the user choose.

#[derive(Debug)]
pub struct Provider {
    /// As agents' settings and login files name it.
    pub names: &'static [&'static str],
    pub key_variables: &'static [&'static str],
    /// Its model and login hosts.
    pub hosts: &'static [&'static str],
}

const fn provider(
    names: &'static [&'static str],
    key_variables: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Provider {
    Provider { names, key_variables, hosts }
}

pub static PROVIDERS: [Provider; 14] = [
    provider(&["anthropic"], &["ANTHROPIC_API_KEY"], &["api.anthropic.com"]),
    provider(
        &["openai", "openai-native", "openai-codex"],
        &["OPENAI_API_KEY"],
        &["api.openai.com", "chatgpt.com", "auth.openai.com"],
    ),
    provider(
        &["google", "gemini"],
        &["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        &["generativelanguage.googleapis.com"],
    ),
    provider(&["github-copilot"], &[], &["api.githubcopilot.com"]),
    provider(&["openrouter"], &["OPENROUTER_API_KEY"], &["openrouter.ai"]),
    provider(&["xai"], &["XAI_API_KEY"], &["api.x.ai"]),
    provider(&["deepseek"], &["DEEPSEEK_API_KEY"], &["api.deepseek.com"]),
    provider(&["mistral"], &["MISTRAL_API_KEY"], &["api.mistral.ai"]),
    provider(&["groq"], &["GROQ_API_KEY"], &["api.groq.com"]),
    provider(&["cerebras"], &["CEREBRAS_API_KEY"], &["api.cerebras.ai"]),
    provider(&["together", "togetherai"], &["TOGETHER_API_KEY"], &["api.together.xyz"]),
    provider(&["fireworks", "fireworks-ai"], &["FIREWORKS_API_KEY"], &["api.fireworks.ai"]),
    provider(&["moonshot", "moonshotai"], &["MOONSHOT_API_KEY"], &["api.moonshot.ai"]),
    provider(&["zai", "zai-coding-plan"], &["ZAI_API_KEY", "ZHIPU_API_KEY"], &["api.z.ai"]),
];
