//! The agents that are known from documentation alone.

use super::{Agent, NONE, Switch, at};

pub static CURSOR: Agent = Agent {
    name: "cursor",
    title: "Cursor",
    programs: &["cursor-agent"],
    state: &[at(".cursor/", &[]), at(".config/cursor/", &[("XDG_CONFIG_HOME", "cursor")])],
    logins: &[".config/cursor/auth.json"],
    key_variables: &["CURSOR_API_KEY"],
    model_hosts: &[
        "api2.cursor.sh",
        "api3.cursor.sh",
        "api5.cursor.sh",
        "agent.api5.cursor.sh",
        "agentn.api5.cursor.sh",
    ],
    login_hosts: &["authenticator.cursor.sh"],
    markers: &[".cursor/", ".cursorrules"],
    hook_file: Some(".cursor/hooks.json"),
    home_settings: &[
        ".cursor/hooks.json",
        ".cursor/mcp.json",
        ".cursor/cli-config.json",
        ".cursor/hooks/",
    ],
    project_settings: &[
        ".cursor/hooks.json",
        ".cursor/mcp.json",
        ".cursor/cli.json",
        ".cursor/hooks/",
    ],
    mcp_settings: &[".cursor/mcp.json"],
    ..NONE
};

pub static WINDSURF: Agent = Agent {
    name: "windsurf",
    title: "Windsurf",
    programs: &["windsurf"],
    state: &[at(".codeium/windsurf/", &[])],
    model_hosts: &["server.codeium.com", "inference.codeium.com"],
    markers: &[".windsurf/", ".windsurfrules"],
    hook_file: Some(".codeium/windsurf/hooks.json"),
    home_settings: &[".codeium/windsurf/hooks.json", ".codeium/windsurf/mcp_config.json"],
    project_settings: &[".windsurf/hooks.json"],
    ..NONE
};

pub static ANTIGRAVITY: Agent = Agent {
    name: "antigravity",
    title: "Antigravity",
    programs: &["agy", "antigravity"],
    state: &[
        at(".gemini/antigravity-cli/", &[]),
        at(".gemini/antigravity/", &[]),
        at(".gemini/config/", &[]),
    ],
    logins: &[".gemini/antigravity-cli/antigravity-oauth-token"],
    model_hosts: &["cloudcode-pa.googleapis.com", "daily-cloudcode-pa.googleapis.com"],
    login_hosts: &["oauth2.googleapis.com", "accounts.google.com"],
    markers: &[".agents/rules/", ".agent/rules/"],
    hook_file: Some(".gemini/config/hooks.json"),
    home_settings: &[
        ".gemini/config/hooks.json",
        ".gemini/config/mcp_config.json",
        ".gemini/config/plugins/",
        ".gemini/antigravity/mcp_config.json",
        ".gemini/antigravity-cli/settings.json",
    ],
    project_settings: &[".agents/hooks.json", ".agents/mcp_config.json"],
    off_settings: &[Switch { key: &["belljar", "enabled"], value: false }],
    ..NONE
};

pub static AUGMENT: Agent = Agent {
    name: "auggie",
    title: "Augment",
    programs: &["auggie"],
    package: Some("@augmentcode/auggie"),
    state: &[at(".augment/", &[])],
    logins: &[".augment/session.json"],
    key_variables: &["AUGMENT_SESSION_AUTH", "AUGMENT_API_TOKEN"],
    base_url_variables: &["AUGMENT_API_URL"],
    model_hosts: &["api.augmentcode.com"],
    login_hosts: &["auth.augmentcode.com", "app.augmentcode.com"],
    markers: &[".augment/", ".augment-guidelines"],
    hook_file: Some(".augment/settings.json"),
    home_settings: &[".augment/settings.json", ".augment/hooks/"],
    project_settings: &[
        ".augment/settings.json",
        ".augment/settings.local.json",
        ".augment/hooks/",
    ],
    ..NONE
};

pub static HERMES: Agent = Agent {
    name: "hermes",
    title: "Hermes",
    programs: &["hermes"],
    state: &[at(".hermes/", &[("HERMES_HOME", "")])],
    logins: &[".hermes/auth.json", ".hermes/.env"],
    key_variables: &["NOUS_API_KEY"],
    base_url_variables: &["OPENAI_BASE_URL"],
    any_provider: true,
    model_hosts: &["inference-api.nousresearch.com"],
    login_hosts: &["portal.nousresearch.com"],
    markers: &[".hermes.md", "HERMES.md"],
    hook_file: Some(".hermes/config.yaml"),
    home_settings: &[
        ".hermes/config.yaml",
        ".hermes/shell-hooks-allowlist.json",
        ".hermes/hooks/",
        ".hermes/plugins/",
    ],
    project_settings: &[".hermes/plugins/"],
    off_flags: &["--safe-mode"],
    off_variables: &["HERMES_SAFE_MODE"],
    ..NONE
};

pub static TRAE: Agent = Agent {
    name: "trae",
    title: "Trae",
    programs: &["trae", "trae-cli"],
    state: &[at(".trae/", &[]), at(".config/Trae/", &[("XDG_CONFIG_HOME", "Trae")])],
    any_provider: true,
    markers: &[".trae/"],
    home_settings: &[".trae/mcp.json", ".config/Trae/User/mcp.json"],
    project_settings: &[".trae/mcp.json"],
    mcp_settings: &[".trae/mcp.json", ".config/Trae/User/mcp.json"],
    ..NONE
};

pub static OPENCLAW: Agent = Agent {
    name: "openclaw",
    title: "OpenClaw",
    programs: &["openclaw"],
    package: Some("openclaw"),
    state: &[at(".openclaw/", &[("OPENCLAW_STATE_DIR", "")])],
    logins: &[".openclaw/agents/main/agent/auth-profiles.json"],
    any_provider: true,
    home_settings: &[
        ".openclaw/openclaw.json",
        ".openclaw/config.json",
        ".openclaw/hooks/",
        ".openclaw/extensions/",
    ],
    mcp_settings: &[".openclaw/openclaw.json", ".openclaw/config.json"],
    ..NONE
};

pub static CLAUDE_DESKTOP: Agent = Agent {
    name: "claude-desktop",
    title: "Claude Desktop",
    programs: &["claude-desktop"],
    state: &[at(".config/Claude/", &[("XDG_CONFIG_HOME", "Claude")])],
    home_settings: &[".config/Claude/claude_desktop_config.json"],
    mcp_settings: &[".config/Claude/claude_desktop_config.json"],
    ..NONE
};
