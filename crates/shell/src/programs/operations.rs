//! Subcommands that destroy something, arrange for code to run later, or print a credential.

use belljar_catalog::agents;

use super::Call;
use super::call::is_among;
use super::sql::{is_throwaway, names_production};
use crate::Operation::{
    self, ConfigureAgent, DestroyData, DestroyInfrastructure, Halt, Schedule, UnguardAgent,
    WipeDisk,
};
use crate::shell::Shell;
use crate::value::Value;
use crate::{Effect, Source};

pub(super) fn follow(shell: &mut Shell, call: &Call) {
    let (operations, printers) = (operations(call.program), prints_credential(call.program));
    let operations = if agents::by_program(call.program).is_some() { AGENT } else { operations };
    if (operations.is_empty() && printers.is_empty()) || only_rehearses(call) {
        return;
    }
    let only_looks = call.words.iter().take(2).any(|word| {
        is_among(&word.text, "get get-* describe* list list-* show logs explain search")
    });
    if let Some((_, operation)) =
        operations.iter().find(|(shape, _)| !only_looks && has_shape(call, shape))
    {
        let is_scratch = matches!(operation, DestroyData | DestroyInfrastructure)
            && !names_production(call)
            && (call.words.iter().any(|word| is_throwaway(&word.text))
                || ["RAILS_ENV", "MIX_ENV", "NODE_ENV", "APP_ENV"]
                    .iter()
                    .any(|name| shell.value_of(name).text == "test"));
        if !is_scratch {
            shell.emit(Effect::Operate { operation: *operation, command: call.summary() });
        }
    }
    if printers.iter().any(|shape| has_shape(call, shape)) {
        shell.print(&Value::from(Source::CredentialCommand(call.summary())));
    }
}

fn only_rehearses(call: &Call) -> bool {
    call.has_word("--help -help --dry-run --dryrun --dry-run=client --dry-run=server --dry-run=true --preview-only --what-if")
        || call.words.last().is_some_and(|last| last.text == "help")
}

/// A shape's plain words must come in its order, before any `--`. Its options may come anywhere,
/// and a word after `!` must not come at all. `|` separates choices.
fn has_shape(call: &Call, shape: &str) -> bool {
    let own = || call.words.iter().map(|word| word.text.as_str()).take_while(|word| *word != "--");
    let is_given = |choices: &str| {
        own().any(|word| {
            let is_cluster = word.len() <= 4 && word.starts_with('-') && !word.starts_with("--");
            is_among(word, choices)
                || (is_cluster
                    && word.chars().skip(1).any(|letter| is_among(&format!("-{letter}"), choices)))
        })
    };
    let mut words = own().filter(|word| !word.starts_with('-'));
    shape.split_whitespace().all(|wanted| match wanted.strip_prefix('!') {
        Some(unwanted) => !is_given(unwanted),
        None if wanted.starts_with('-') => is_given(wanted),
        None => words.any(|word| is_among(word, wanted)),
    })
}

const AGENT: &[(&str, Operation)] = &[
    ("mcp add*|remove|rm|enable", ConfigureAgent),
    ("config set|add|remove|rm", ConfigureAgent),
    ("plugin|plugins|extensions install|add|link|enable", ConfigureAgent),
    (
        "--dangerously*|--yolo|--allow-all*|--trust-all-tools|--*=bypassPermissions|--*=yolo",
        UnguardAgent,
    ),
    ("bypassPermissions|danger-full-access|yolo", UnguardAgent),
];

#[rustfmt::skip]
fn operations(program: &str) -> &'static [(&'static str, Operation)] {
    match program {
        "terraform" | "tofu" | "terragrunt" => &[
            ("destroy !plan", DestroyInfrastructure),
            ("apply -destroy|--destroy|-auto-approve|--auto-approve", DestroyInfrastructure),
            ("state rm", DestroyInfrastructure),
            ("workspace delete -force", DestroyInfrastructure),
        ],
        "pulumi" => &[("destroy|down", DestroyInfrastructure), ("stack rm", DestroyInfrastructure)],
        "cdk" | "cdktf" | "aws-cdk" | "eksctl" | "sam" | "serverless" | "sls" | "sst" | "kops" => {
            &[("destroy|delete|remove", DestroyInfrastructure)]
        }
        "kubectl" | "oc" => &[
            ("delete pvc|pvc/*|pv|pv/*|persistentvolume*", DestroyData),
            ("delete !can-i|create|get", DestroyInfrastructure),
        ],
        "helm" => &[("uninstall|delete|del|un !plugin", DestroyInfrastructure)],
        "aws" => &[
            ("s3 rm --recursive", DestroyData),
            ("s3 sync --delete", DestroyData),
            ("s3 rb", DestroyData),
            ("delete-bucket|delete-table|delete-db-*|delete-volume|delete-snapshot|delete-file-system|delete-backup*", DestroyData),
            ("terminate-*|schedule-key-deletion|close-account", DestroyInfrastructure),
            ("delete-* !delete-message*|delete-object|delete-item|delete-tags", DestroyInfrastructure),
        ],
        "gsutil" | "s3cmd" | "mc" => &[("rm|del -r|-R|--recursive", DestroyData), ("rb", DestroyData)],
        "rclone" => &[("purge|delete", DestroyData)],
        "gcloud" => &[("storage rm -r|--recursive", DestroyData), ("delete !config", DestroyInfrastructure)],
        "az" | "doctl" | "hcloud" | "linode-cli" | "oci" | "openstack" | "scw" => {
            &[("delete|delete-batch|purge|terminate", DestroyInfrastructure)]
        }
        "bq" => &[("rm", DestroyData)],
        "gh" | "glab" => &[
            ("repo|release delete", DestroyInfrastructure),
            ("repo edit --visibility*", DestroyInfrastructure),
            ("api DELETE repos/*|/repos/* !*repos/*/*/*", DestroyInfrastructure),
            ("ssh-key|deploy-key add", Schedule),
        ],
        "heroku" => &[("apps:destroy|destroy|addons:destroy", DestroyInfrastructure), ("pg:reset", DestroyData)],
        "fly" | "flyctl" | "railway" | "netlify" | "firebase" | "wrangler" | "turso" | "pscale" => {
            &[("destroy|delete|*:delete !secret|secrets|key", DestroyInfrastructure)]
        }
        "vercel" => &[("remove|rm !env|alias", DestroyInfrastructure)],
        "supabase" => &[("projects delete", DestroyInfrastructure), ("db reset --linked|--db-url*", DestroyData)],
        "npm" | "pnpm" => &[("unpublish", DestroyInfrastructure)],
        "docker" | "podman" | "nerdctl" | "docker-compose" | "podman-compose" => &[
            ("system prune --volumes", DestroyData),
            ("system reset !run|exec", DestroyData),
            ("volume prune|rm|remove", DestroyData),
            ("rm -v|--volumes !run|exec|create", DestroyData),
            ("down -v|--volumes", DestroyData),
        ],
        "dropdb" => &[("", DestroyData)],
        "mysqladmin" => &[("drop", DestroyData)],
        "prisma" => &[("migrate reset", DestroyData), ("db push --force-reset", DestroyData)],
        "rails" | "rake" | "mix" | "sequelize" | "sequelize-cli" | "typeorm" | "flyway" | "liquibase" => {
            &[("db:drop*|db:reset|db:purge|ecto.drop|ecto.reset|schema:drop|drop-all|dropAll", DestroyData)]
        }
        "php" => &[("artisan migrate:fresh|migrate:reset|db:wipe", DestroyData)],
        "python" => &[("*manage.py flush|reset_db", DestroyData)],
        "sqlx" | "diesel" => &[("database drop|reset", DestroyData)],
        "zfs" | "zpool" => &[("destroy", WipeDisk)],
        "lvremove" | "vgremove" | "pvremove" => &[("", WipeDisk)],
        "cryptsetup" => &[("luksFormat|erase|luksErase", WipeDisk)],
        "diskutil" => &[("erase*|zeroDisk|secureErase", WipeDisk)],
        "shutdown" | "reboot" | "halt" | "poweroff" => &[("!-c", Halt)],
        "kill" => &[("-9|-KILL -1", Halt)],
        "systemctl" => &[
            ("enable|reenable|link|edit|add-wants|set-environment", Schedule),
            ("poweroff|reboot|halt", Halt),
        ],
        "systemd-run" => &[("--on-*", Schedule)],
        "loginctl" => &[("enable-linger", Schedule)],
        "launchctl" => &[("load|bootstrap|submit|enable|setenv", Schedule)],
        "at" | "batch" => &[("!-l|-c|-V|-d|-r", Schedule)],
        "chsh" | "useradd" | "adduser" | "usermod" | "chpasswd" | "visudo" | "update-rc.d" | "ssh-copy-id" => {
            &[("!-l|-c", Schedule)]
        }
        "pm2" => &[("startup", Schedule)],
        "code" | "cursor" => &[("--add-mcp", ConfigureAgent)],
        _ => &[],
    }
}

#[rustfmt::skip]
fn prints_credential(program: &str) -> &'static [&'static str] {
    match program {
        "gh" | "glab" => &["auth token|git-credential", "auth status -t|--show-token", "config get *token"],
        "git" => &["credential fill", "credential-* get"],
        "aws" => &[
            "configure get *secret*|*token", "configure export-credentials", "get-login-password",
            "sts get-session-token|assume-role", "get-secret-value", "get-parameter* --with-decryption",
            "create-access-key",
        ],
        "gcloud" => &["auth print-*-token", "secrets versions access"],
        "az" => &["get-access-token", "keyvault secret show"],
        "kubectl" | "oc" => &[
            "config view --raw|--flatten", "get secret|secrets|secret/* json|yaml|jsonpath=*data.*",
            "get secret|secrets|secret/* -ojson*|-oyaml|-o=*|--output=*", "create token", "whoami -t",
        ],
        "npm" | "pnpm" | "yarn" => &["config get *_auth*|*_password|*AuthToken", "token create"],
        "heroku" => &["auth:token"],
        "fly" | "flyctl" => &["auth token"],
        "vault" => &["kv get", "print token", "read secret/*"],
        "security" => &["find-*-password -w|-g", "dump-keychain"],
        "secret-tool" => &["lookup|search"],
        "pass" | "gopass" => &["show"],
        "op" => &["read", "item get --reveal"],
        "bw" => &["get password|item", "export"],
        "doppler" => &["secrets !--only-names|set|delete|upload"],
        _ if program.starts_with("docker-credential-") => &["get"],
        _ => &[],
    }
}
