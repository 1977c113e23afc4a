//! The `Registry` service.

use autohand_proto::{self as api, Encoded, registry_server::Registry};
use tonic::{Request, Response, Streaming};

use super::{
    Events, Operation, Reply, Services,
    convert::{self, diagnostics, wire_scope},
    reports, sources,
};
use crate::{
    approval::Console,
    doctor,
    error::{Result, blocking},
    lifecycle::Use,
    names::Scope,
    package::Source,
    registry::watch::Start,
    store::{
        Drift, HostDrift, HostSync, Install, InstallReport, Switch, SyncOptions, Update, menu_error,
    },
    tools::AccessPreview,
};

#[tonic::async_trait]
impl Registry for Services {
    type WatchStream = Events<Encoded<api::ListResponse>>;
    type ChangesStream = Events<api::ChangesResponse>;
    type InstallStream = Events<api::InstallEvent>;
    type RemoveStream = Events<api::RemoveEvent>;
    type SetStateStream = Events<api::SetStateEvent>;
    type SyncStream = Events<api::SyncEvent>;
    type UpdateStream = Events<api::UpdateEvent>;

    async fn validate(
        &self,
        request: Request<api::ValidateRequest>,
    ) -> Reply<api::ValidateResponse> {
        let (pass, api::ValidateRequest { context, path }) = self.admit(request, Use::Read)?;
        self.answer(pass, context, move |call| {
            let source = Source::inspect(&call.caller.cwd.join(path));
            // Most agents list only their own package's tools, and then no root need be read.
            let snapshot = std::cell::LazyCell::new(|| call.snapshot());
            let mut warnings = source.package.all_warnings(|name| snapshot.tool(name).is_some());
            for warning in &mut warnings {
                warning.extension_id = source.package.id.as_ref().map(ToString::to_string);
            }
            let verdict = reports::verdict(&source.package, &AccessPreview::new(&call.context()));
            Ok(api::ValidateResponse { warnings: diagnostics(&warnings), ..verdict })
        })
        .await
    }

    async fn list(&self, request: Request<api::ListRequest>) -> Reply<Encoded<api::ListResponse>> {
        let (pass, request) = self.admit(request, Use::Read)?;
        let scope = convert::scope(request.scope)?;
        self.answer(pass, request.context, move |call| {
            Ok(call.services.listings.list(&call.snapshot(), scope))
        })
        .await
    }

    async fn show(&self, request: Request<api::ShowRequest>) -> Reply<api::ShowResponse> {
        let (pass, request) = self.admit(request, Use::Read)?;
        let scope = convert::scope(request.scope)?;
        self.answer(pass, request.context, move |call| {
            let (entry, digest) =
                call.services.registry.with_digest(&call.caller.workspace, &request.id, scope)?;
            Ok(api::ShowResponse {
                extension: Some(reports::extension(&entry)),
                digest: digest.map(|digest| digest.to_string()),
                diagnostics: diagnostics(entry.errors()),
                abilities: Some(sources::abilities(call.store().abilities(&entry))),
                contributions: Some(reports::contributions(
                    &entry.package,
                    Some(&entry),
                    &AccessPreview::new(&call.context()),
                )),
            })
        })
        .await
    }

    async fn doctor(&self, request: Request<api::DoctorRequest>) -> Reply<api::DoctorResponse> {
        let (_pass, request) = self.admit(request, Use::Read)?;
        let checkup = doctor::examine(
            &self.operation(request.context, Console::unattended()).await?.context(),
        )
        .await?;
        Ok(Response::new(api::DoctorResponse {
            healthy: checkup.errors.is_empty(),
            extensions: checkup.snapshot.entries.iter().filter(|entry| entry.is_in_effect()).count()
                as u32,
            diagnostics: diagnostics(&checkup.errors),
            warnings: diagnostics(&checkup.warnings),
            sandbox: checkup.sandbox,
        }))
    }

    async fn snapshot(
        &self,
        request: Request<api::SnapshotRequest>,
    ) -> Reply<api::SnapshotResponse> {
        self.describe_session(request).await
    }

    async fn watch(&self, request: Request<api::ListRequest>) -> Reply<Self::WatchStream> {
        let (pass, request) = self.admit(request, Use::Read)?;
        let scope = convert::scope(request.scope)?;
        let listings = self.listings.clone();
        self.follow(pass, request.context, scope, Start::Fresh, move |snapshot, changed| {
            listings.watched(snapshot, scope, changed)
        })
        .await
    }

    async fn changes(&self, request: Request<api::ChangesRequest>) -> Reply<Self::ChangesStream> {
        let (pass, request) = self.admit(request, Use::Read)?;
        self.follow(pass, request.context, None, Start::LastKnown, |_, changed| {
            api::ChangesResponse { changed }
        })
        .await
    }

    async fn install(
        &self,
        request: Request<Streaming<api::InstallInput>>,
    ) -> Reply<Self::InstallStream> {
        self.converse(request, |call, request| async move {
            let scope = convert::scope(request.scope)?.unwrap_or(Scope::User);
            let api::InstallRequest { link, replace, dry_run, allow_hidden, .. } = request;
            let choice =
                sources::choice(request.source, request.rev, request.subdir, request.selection);
            let install = Install { choice, scope, link, replace, dry_run, allow_hidden };
            let packages = match call.store().install(install).await? {
                InstallReport::Packages(packages) => packages,
                InstallReport::Menu(plugins) if request.can_choose => {
                    return Ok(sources::menu(plugins));
                }
                InstallReport::Menu(plugins) => return Err(menu_error(&plugins)),
            };
            let describe = move || {
                let report = |one| reports::installed(one, link, dry_run, &call.context());
                let mut results = packages.into_iter().map(report);
                let first = results.next().unwrap_or_default();
                Ok(api::InstallResult { others: results.collect(), ..first })
            };
            // Only a dry run states access, which reads the settings.
            if dry_run { blocking(describe).await } else { describe() }
        })
        .await
    }

    async fn enable(&self, request: Request<api::StateRequest>) -> Reply<api::StateResponse> {
        self.switch(request, Switch::Enable).await
    }

    async fn disable(&self, request: Request<api::StateRequest>) -> Reply<api::StateResponse> {
        self.switch(request, Switch::Disable).await
    }

    async fn set_state(
        &self,
        request: Request<Streaming<api::SetStateInput>>,
    ) -> Reply<Self::SetStateStream> {
        self.converse(request, |call, request| async move {
            let switch = if request.disabled { Switch::Disable } else { Switch::Enable };
            call.switch(request.id, convert::scope(request.scope)?, switch).await
        })
        .await
    }

    async fn remove(
        &self,
        request: Request<Streaming<api::RemoveInput>>,
    ) -> Reply<Self::RemoveStream> {
        self.converse(request, |call, request| async move {
            let scope = convert::scope(request.scope)?;
            let removed = call.store().remove(request.id.clone(), scope).await?;
            Ok(api::RemoveResult {
                id: request.id,
                scope: wire_scope(removed.scope),
                remains_in: wire_scope(removed.remains_in),
            })
        })
        .await
    }

    async fn sync(&self, request: Request<Streaming<api::SyncInput>>) -> Reply<Self::SyncStream> {
        self.converse(request, |call, request| async move {
            let scope = convert::scope(request.scope)?.unwrap_or(Scope::Project);
            let api::SyncRequest { replace, verify, .. } = request;
            let check = request.check || verify;
            let options = SyncOptions { scope, check, replace, verify };
            let synced = call.store().sync(options).await?;
            // The hosts' files follow from the packages, so they say nothing while those differ.
            let hosts = if check && !synced.drift.is_empty() {
                HostDrift::default()
            } else {
                let mode = if check { HostSync::Check } else { HostSync::Write };
                call.store().sync_hosts(scope, mode).await?
            };
            let is_current = synced.drift.is_empty() && hosts.outdated.is_empty();
            let convert =
                |one: &Drift| api::Drift { id: one.id.clone(), kind: one.kind.as_str().to_owned() };
            Ok(api::SyncResult {
                in_sync: (is_current || !check) && hosts.faults.is_empty(),
                host_files: hosts.outdated,
                host_faults: hosts.faults,
                locked: synced.locked.len() as u32,
                drift: synced.drift.iter().map(convert).collect(),
            })
        })
        .await
    }

    async fn update(
        &self,
        request: Request<Streaming<api::UpdateInput>>,
    ) -> Reply<Self::UpdateStream> {
        self.converse(request, |call, request| async move {
            let scope = convert::scope(request.scope)?;
            let api::UpdateRequest { id, rev, dry_run, replace, allow_hidden, .. } = request;
            let options = Update { id, scope, rev, dry_run, replace, allow_hidden };
            let updates = call.store().update(options).await?;
            Ok(api::UpdateResult { updates: updates.into_iter().map(reports::updated).collect() })
        })
        .await
    }
}

impl Services {
    async fn switch(
        &self,
        request: Request<api::StateRequest>,
        switch: Switch,
    ) -> Reply<api::StateResponse> {
        let (_pass, request) = self.admit(request, Use::Work)?;
        let scope = convert::scope(request.scope)?;
        let call = self.operation(request.context, Console::unattended()).await?;
        Ok(Response::new(call.switch(request.id, scope, switch).await?))
    }
}

impl Operation {
    async fn switch(
        &self,
        id: String,
        scope: Option<Scope>,
        switch: Switch,
    ) -> Result<api::StateResponse> {
        let entry = self.store().switch(id, scope, switch).await?;
        Ok(api::StateResponse { extension: Some(reports::extension(&entry)) })
    }
}
