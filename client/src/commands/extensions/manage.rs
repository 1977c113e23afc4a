//! `extensions enable`, `disable` and `remove`.

use autohand_proto::{self as api, Scope, Status};

use super::{Target, inspect::state};
use crate::{
    cli::App,
    failure::{Exit, Result},
    link::call,
    ui,
};

pub async fn enable(app: &App, target: Target) -> Result<Exit> {
    let enabled = call!(app.link.write, registry.enable, request(app, &target)?).await?;
    app.show(&enabled, |enabled| {
        ui::line(format!("Enabled {}", target.id));
        if let Some(status) = enabled
            .extension
            .as_ref()
            .map(api::Extension::status)
            .filter(|status| *status != Status::Active)
        {
            ui::note(format!("It is {}, so it still contributes nothing here.", state(status)));
        }
    });
    Ok(Exit::SUCCESS)
}

pub async fn disable(app: &App, target: Target) -> Result<Exit> {
    app.show(&call!(app.link.write, registry.disable, request(app, &target)?).await?, |_| {
        ui::line(format!("Disabled {}", target.id))
    });
    Ok(Exit::SUCCESS)
}

pub async fn remove(app: &App, Target { id, scope }: Target) -> Result<Exit> {
    let request = api::RemoveRequest { context: app.context()?, id, scope: scope.wire() };
    app.show(&ui::attend(call!(app.link.converse, registry.remove, request)).await?, |removed| {
        ui::line(format!("Removed {}", removed.id));
        if removed.remains_in() != Scope::Unspecified {
            ui::note(format!(
                "The installation in {0} scope remains; --scope {0} removes it.",
                removed.remains_in().word()
            ));
        }
    });
    Ok(Exit::SUCCESS)
}

fn request(app: &App, target: &Target) -> Result<api::StateRequest> {
    Ok(api::StateRequest {
        context: app.context()?,
        id: target.id.clone(),
        scope: target.scope.wire(),
    })
}
