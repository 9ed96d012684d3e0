//! The agents whose facts were checked by running them.

use super::{Agent, NONE, OAuth, Switch, at};

const DISABLE_ALL_HOOKS: Switch = Switch { key: &["disableAllHooks"], value: true };

pub static CLAUDE: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    programs: &["claude"],
    package: Some("@anthropic-ai/claude-code"),
    state: &[
        at(".claude/", &[("CLAUDE_CONFIG_DIR", "")]),
        at(".claude.json", &[("CLAUDE_CONFIG_DIR", ".claude.json")]),
    ],
    logins: &[".claude/.credentials.json"],
    oauth: Some(OAuth {
        holder: "claudeAiOauth",
        access: "accessToken",
        refresh: "refreshToken",
        identity: None,
        token_url: "https://platform.claude.com/v1/oauth/token",
        token_url_variable: None,
        other_hosts: &["mcp-proxy.anthropic.com"],
    }),
    key_variables: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_FOUNDRY_API_KEY",
    ],
    base_url_variables: &[
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "ANTHROPIC_VERTEX_BASE_URL",
        "ANTHROPIC_FOUNDRY_BASE_URL",
    ],
    model_hosts: &["api.anthropic.com"],
    login_hosts: &["claude.ai", "platform.claude.com"],
    markers: &["CLAUDE.md", ".claude/"],
    hook_file: Some(".claude/settings.json"),
    home_settings: &[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude.json",
        ".claude/hooks/",
        ".claude/plugins/",
    ],
    project_settings: &[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude/hooks/",
        ".mcp.json",
    ],
    off_settings: &[DISABLE_ALL_HOOKS],
    off_flags: &["--bare", "--safe-mode"],
    off_variables: &["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"],
    ..NONE
};

pub static CODEX: Agent = Agent {
    name: "codex",
    title: "Codex",
    programs: &["codex"],
    package: Some("@openai/codex"),
    state: &[at(".codex/", &[("CODEX_HOME", "")])],
    logins: &[".codex/auth.json", ".codex/.credentials.json"],
    oauth: Some(OAuth {
        holder: "tokens",
        access: "access_token",
        refresh: "refresh_token",
        identity: Some("id_token"),
        token_url: "https://auth.openai.com/oauth/token",
        token_url_variable: Some("CODEX_REFRESH_TOKEN_URL_OVERRIDE"),
        other_hosts: &[],
    }),
    key_variables: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    base_url_variables: &["OPENAI_BASE_URL"],
    model_hosts: &["api.openai.com", "chatgpt.com"],
    login_hosts: &["auth.openai.com"],
    markers: &[".codex/", "AGENTS.md"],
    hook_file: Some(".codex/hooks.json"),
    home_settings: &[
        ".codex/hooks.json",
        ".codex/config.toml",
        ".codex/hooks/",
        ".codex/rules/",
        ".codex/plugins/",
    ],
    project_settings: &[
        ".codex/hooks.json",
        ".codex/config.toml",
        ".codex/hooks/",
        ".codex/rules/",
    ],
    off_settings: &[
        Switch { key: &["features", "hooks"], value: false },
        Switch { key: &["features", "codex_hooks"], value: false },
    ],
    ..NONE
};

pub static GEMINI: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    programs: &["gemini"],
    package: Some("@google/gemini-cli"),
    state: &[at(".gemini/", &[("GEMINI_CLI_HOME", ".gemini")])],
    logins: &[
        ".gemini/oauth_creds.json",
        ".gemini/gemini-credentials.json",
        ".gemini/mcp-oauth-tokens.json",
    ],
    key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    base_url_variables: &["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
    model_hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "aiplatform.googleapis.com",
    ],
    login_hosts: &["oauth2.googleapis.com", "accounts.google.com"],
    markers: &["GEMINI.md", ".gemini/"],
    hook_file: Some(".gemini/settings.json"),
    home_settings: &[
        ".gemini/settings.json",
        ".gemini/trustedFolders.json",
        ".gemini/trusted_hooks.json",
        ".gemini/.env",
        ".gemini/hooks/",
        ".gemini/extensions/",
        ".gemini/policies/",
    ],
    project_settings: &[
        ".gemini/settings.json",
        ".gemini/.env",
        ".gemini/hooks/",
        ".gemini/policies/",
    ],
    off_settings: &[Switch { key: &["hooksConfig", "enabled"], value: false }],
    ..NONE
};

pub static QWEN: Agent = Agent {
    name: "qwen",
    title: "Qwen Code",
    programs: &["qwen"],
    package: Some("@qwen-code/qwen-code"),
    state: &[at(".qwen/", &[("QWEN_HOME", "")])],
    logins: &[".qwen/oauth_creds.json", ".qwen/mcp-oauth-tokens.json"],
    key_variables: &["DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "OPENAI_API_KEY"],
    base_url_variables: &["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"],
    any_provider: true,
    model_hosts: &[
        "dashscope.aliyuncs.com",
        "dashscope-intl.aliyuncs.com",
        "dashscope-us.aliyuncs.com",
        "coding.dashscope.aliyuncs.com",
        "coding-intl.dashscope.aliyuncs.com",
    ],
    login_hosts: &["chat.qwen.ai"],
    markers: &["QWEN.md", ".qwen/"],
    hook_file: Some(".qwen/settings.json"),
    home_settings: &[
        ".qwen/settings.json",
        ".qwen/trustedFolders.json",
        ".qwen/.env",
        ".qwen/hooks/",
        ".qwen/extensions/",
    ],
    project_settings: &[".qwen/settings.json", ".qwen/.env", ".qwen/hooks/"],
    off_settings: &[DISABLE_ALL_HOOKS],
    off_flags: &["--bare", "--safe-mode"],
    off_variables: &["QWEN_CODE_SIMPLE", "QWEN_CODE_SAFE_MODE"],
    ..NONE
};

pub static COPILOT: Agent = Agent {
    name: "copilot",
    title: "Copilot",
    programs: &["copilot"],
    package: Some("@github/copilot"),
    state: &[
        at(".copilot/", &[("COPILOT_HOME", "")]),
        // Where it unpacks its own program.
        at(".cache/copilot/", &[("XDG_CACHE_HOME", "copilot")]),
    ],
    logins: &[".copilot/config.json"],
    key_variables: &[
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_PROVIDER_API_KEY",
        "COPILOT_PROVIDER_BEARER_TOKEN",
    ],
    base_url_variables: &["COPILOT_PROVIDER_BASE_URL"],
    model_hosts: &[
        "api.githubcopilot.com",
        "api.individual.githubcopilot.com",
        "api.business.githubcopilot.com",
        "api.enterprise.githubcopilot.com",
    ],
    shared_hosts: &["api.github.com"],
    markers: &[".github/copilot-instructions.md", ".github/copilot/"],
    hook_file: Some(".copilot/hooks/belljar.json"),
    home_settings: &[
        ".copilot/hooks/",
        ".copilot/settings.json",
        ".copilot/mcp-config.json",
        ".copilot/installed-plugins/",
        ".cache/copilot/pkg/",
    ],
    project_settings: &[
        ".github/hooks/",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
        ".github/mcp.json",
    ],
    off_settings: &[DISABLE_ALL_HOOKS],
    ..NONE
};

pub static CODEBUDDY: Agent = Agent {
    name: "codebuddy",
    title: "CodeBuddy",
    programs: &["codebuddy", "codebuddy-code", "cbc"],
    package: Some("@tencent-ai/codebuddy-code"),
    state: &[
        at(".codebuddy/", &[("CODEBUDDY_CONFIG_DIR", "")]),
        at(".local/share/CodeBuddyExtension/", &[]),
    ],
    logins: &[".local/share/CodeBuddyExtension/Data/Public/auth/Tencent-Cloud.coding-copilot.info"],
    key_variables: &["CODEBUDDY_API_KEY", "CODEBUDDY_AUTH_TOKEN"],
    base_url_variables: &["CODEBUDDY_BASE_URL"],
    model_hosts: &["www.codebuddy.ai", "www.codebuddy.cn", "copilot.tencent.com"],
    markers: &["CODEBUDDY.md", ".codebuddy/"],
    hook_file: Some(".codebuddy/settings.json"),
    home_settings: &[
        ".codebuddy/settings.json",
        ".codebuddy/models.json",
        ".codebuddy/.mcp.json",
        ".codebuddy/mcp.json",
        ".codebuddy/hooks/",
        ".codebuddy/plugins/",
    ],
    project_settings: &[
        ".codebuddy/settings.json",
        ".codebuddy/settings.local.json",
        ".codebuddy/models.json",
        ".codebuddy/hooks/",
        ".mcp.json",
    ],
    ..NONE
};

pub static OPENCODE: Agent = Agent {
    name: "opencode",
    title: "OpenCode",
    programs: &["opencode"],
    package: Some("opencode-ai"),
    state: &[
        at(".config/opencode/", &[("XDG_CONFIG_HOME", "opencode")]),
        at(".local/share/opencode/", &[("XDG_DATA_HOME", "opencode")]),
        at(".local/state/opencode/", &[("XDG_STATE_HOME", "opencode")]),
        at(".cache/opencode/", &[("XDG_CACHE_HOME", "opencode")]),
    ],
    logins: &[".local/share/opencode/auth.json", ".local/share/opencode/mcp-auth.json"],
    key_variables: &["OPENCODE_API_KEY"],
    any_provider: true,
    model_hosts: &["opencode.ai", "api.opencode.ai", "models.opencode.ai"],
    markers: &["opencode.json", "opencode.jsonc", ".opencode/", "AGENTS.md"],
    hook_file: Some(".config/opencode/plugins/belljar.js"),
    home_settings: &[
        ".config/opencode/opencode.json",
        ".config/opencode/opencode.jsonc",
        ".config/opencode/config.json",
        ".config/opencode/plugins/",
        ".config/opencode/plugin/",
        ".config/opencode/tools/",
        ".config/opencode/tool/",
    ],
    project_settings: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugins/",
        ".opencode/plugin/",
        ".opencode/tools/",
        ".opencode/tool/",
    ],
    off_flags: &["--pure"],
    off_variables: &["OPENCODE_PURE"],
    ..NONE
};

pub static KILO: Agent = Agent {
    name: "kilo",
    title: "Kilo",
    programs: &["kilo", "kilocode"],
    package: Some("@kilocode/cli"),
    state: &[
        at(".config/kilo/", &[("XDG_CONFIG_HOME", "kilo")]),
        at(".local/share/kilo/", &[("XDG_DATA_HOME", "kilo")]),
        at(".local/state/kilo/", &[("XDG_STATE_HOME", "kilo")]),
        at(".cache/kilo/", &[("XDG_CACHE_HOME", "kilo")]),
    ],
    logins: &[".local/share/kilo/auth.json", ".local/share/kilo/mcp-auth.json"],
    key_variables: &["KILO_API_KEY"],
    any_provider: true,
    model_hosts: &["api.kilo.ai", "models.dev"],
    login_hosts: &["app.kilo.ai"],
    markers: &["kilo.json", "kilo.jsonc", ".kilo/", ".kilocode/", "AGENTS.md"],
    hook_file: Some(".config/kilo/plugins/belljar.js"),
    home_settings: &[
        ".config/kilo/kilo.json",
        ".config/kilo/kilo.jsonc",
        ".config/kilo/opencode.json",
        ".config/kilo/config.json",
        ".config/kilo/plugins/",
        ".config/kilo/plugin/",
        ".config/kilo/tools/",
        ".config/kilo/tool/",
    ],
    project_settings: &[
        "kilo.json",
        "kilo.jsonc",
        ".kilo/kilo.json",
        ".kilo/kilo.jsonc",
        ".kilo/plugins/",
        ".kilo/plugin/",
        ".kilo/tools/",
        ".kilo/tool/",
        ".kilocode/mcp.json",
    ],
    off_flags: &["--pure"],
    off_variables: &["KILO_PURE"],
    ..NONE
};

pub static CLINE: Agent = Agent {
    name: "cline",
    title: "Cline",
    programs: &["cline"],
    package: Some("cline"),
    state: &[at(".cline/data/", &[("CLINE_DATA_DIR", "")]), at(".cline/", &[("CLINE_DIR", "")])],
    logins: &[".cline/data/settings/providers.json", ".cline/data/secrets.json"],
    key_variables: &["CLINE_API_KEY"],
    base_url_variables: &["CLINE_API_BASE_URL"],
    any_provider: true,
    model_hosts: &["api.cline.bot", "models.dev"],
    login_hosts: &["app.cline.bot"],
    markers: &[".clinerules", ".cline/"],
    hook_file: Some(".cline/hooks/"),
    home_settings: &[
        ".cline/hooks/",
        ".cline/plugins/",
        ".cline/data/settings/cline_mcp_settings.json",
    ],
    project_settings: &[".cline/hooks/", ".cline/plugins/", ".clinerules/hooks/"],
    ..NONE
};

pub static CONTINUE: Agent = Agent {
    name: "cn",
    title: "Continue",
    programs: &["cn"],
    package: Some("@continuedev/cli"),
    state: &[at(".continue/", &[("CONTINUE_GLOBAL_DIR", "")])],
    logins: &[".continue/auth.json"],
    key_variables: &["CONTINUE_API_KEY"],
    base_url_variables: &["CONTINUE_API_BASE"],
    any_provider: true,
    model_hosts: &["api.continue.dev"],
    markers: &[".continue/"],
    home_settings: &[
        ".continue/config.yaml",
        ".continue/config.json",
        ".continue/permissions.yaml",
        ".continue/settings.json",
        ".continue/.env",
        ".continue/mcpServers/",
    ],
    project_settings: &[".continue/mcpServers/", ".continue/settings.json"],
    mcp_settings: &[".continue/config.yaml", ".continue/config.json", ".continue/mcpServers/"],
    ..NONE
};
