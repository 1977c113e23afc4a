//! `tools show`, which is also what `tools run NAME --help` prints.

use autohand_proto as api;

use crate::{
    app::App,
    failure::{Exit, Result},
    link::call,
    ui,
};

pub async fn run(app: &App, name: String) -> Result<Exit> {
    let request = api::ShowToolRequest { context: app.context()?, name };
    let shown = call!(app.link.read, tools.show, request).await?;
    app.show(&shown, |shown| {
        let Some(active) = &shown.tool else { return };
        let Some(tool) = &active.tool else { return };
        ui::paragraph(&tool.description);
        ui::paragraph("");
        ui::paragraph(format!("Usage: autohand tools run {}", active.usage));
        if !shown.arguments.is_empty() {
            ui::paragraph("");
            ui::paragraph("Arguments:");
            shown.arguments.iter().for_each(show_parameter);
        }
        ui::paragraph("");
        ui::paragraph(format!("Handler: {}", tool.handler));
        ui::paragraph(format!("Access: {}", ui::access(tool.access.as_ref())));
        ui::paragraph(format!("Time limit: {} s", shown.timeout_seconds));
        let scope = active.scope().word();
        ui::paragraph(format!(
            "Package: {} ({scope} scope), in {}",
            active.extension_id, tool.file
        ));
    });
    Ok(Exit::SUCCESS)
}

fn show_parameter(parameter: &api::Parameter) {
    let mut need = match &parameter.default {
        Some(default) => format!("default: {default}"),
        None if parameter.required => "required".to_owned(),
        None => "optional".to_owned(),
    };
    if let Some(flag) = &parameter.flag {
        need.push_str(&format!(", passed as {flag}"));
    }
    let kind =
        if parameter.path && parameter.r#type == "string" { "path" } else { &parameter.r#type };
    ui::paragraph(format!("  {}=<{kind}>  ({need})", parameter.name));
    for line in parameter.description.lines() {
        ui::paragraph(format!("      {line}"));
    }
}
