//! The gRPC edge. Generated types stop here.

mod authoring;
mod conversation;
mod convert;
mod daemon;
mod hosts;
mod lazy;
mod library;
mod listings;
mod permissions;
mod registry;
mod reports;
mod sessions;
mod sources;
mod tools;
mod watch;

use std::{path::Path, pin::Pin, sync::Arc};

use autohand_proto::{self as api, MESSAGE_LIMIT};
use autohand_shared::{Home, RunFolder};
use tokio_stream::Stream;
use tonic::{Request, Response, Status, service::Routes};

use self::{lazy::Lazy, listings::Listings};
use crate::{
    approval::Console,
    caller::Caller,
    error::{Result, blocking},
    lifecycle::{CallGuard, Lifecycle, Use},
    registry::{Registry, watch::Watches},
    session::Sessions,
    store::{LinkedSaves, Receipts, Store},
    tools::{Permissions, RequestContext},
};

type Reply<T> = Result<Response<T>, Status>;
type Events<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

const SCHEMA_IS_SOUND: &str = "the build has compiled this schema";

/// All that the daemon holds. It implements every service.
#[derive(Clone)]
pub struct Services {
    pub lifecycle: Arc<Lifecycle>,
    pub registry: Arc<Registry>,
    permissions: Arc<Permissions>,
    sessions: Arc<Sessions>,
    watches: Arc<Watches>,
    listings: Arc<Listings>,
    linked_saves: Arc<LinkedSaves>,
    folder: Arc<RunFolder>,
    /// `None` in a client that serves itself.
    socket: Option<Arc<Path>>,
}

/// One call, with the caller's world resolved.
struct Operation {
    services: Services,
    caller: Arc<Caller>,
    console: Console,
}

impl Services {
    pub fn new(home: &Home, folder: &RunFolder, socket: Option<&Path>) -> Self {
        let registry = Arc::new(Registry::new(home.path()));
        let watches = Arc::new(Watches::new(registry.clone()));
        Self {
            lifecycle: Lifecycle::new(),
            permissions: Arc::new(Permissions::new(home.path())),
            sessions: Arc::default(),
            linked_saves: Arc::new(LinkedSaves::new(watches.clone())),
            watches,
            listings: Arc::default(),
            registry,
            folder: Arc::new(folder.clone()),
            socket: socket.map(Arc::from),
        }
    }

    pub fn routes(self) -> Routes {
        let (health, health_service) = tonic_health::server::health_reporter();
        // Decoding the schema for these would be a third of a server's start.
        let mut routes = Routes::new(health_service)
            .add_service(Lazy::new(|| reflection().build_v1().expect(SCHEMA_IS_SOUND)))
            .add_service(Lazy::new(|| reflection().build_v1alpha().expect(SCHEMA_IS_SOUND)));
        let mut names = Vec::new();
        macro_rules! serve {
            ($($module:ident::$server:ident),*) => {$(
                let service = api::$module::$server::new(self.clone());
                routes = routes.add_service(service.max_decoding_message_size(MESSAGE_LIMIT));
                names.push(api::$module::SERVICE_NAME);
            )*};
        }
        serve!(
            authoring_server::AuthoringServer,
            hosts_server::HostsServer,
            library_server::LibraryServer,
            sessions_server::SessionsServer,
            daemon_server::DaemonServer,
            permissions_server::PermissionsServer,
            registry_server::RegistryServer,
            tools_server::ToolsServer
        );
        tokio::spawn(async move {
            for name in names {
                health.set_service_status(name, tonic_health::ServingStatus::Serving).await;
            }
        });
        routes
    }

    fn admit<T>(&self, request: Request<T>, purpose: Use) -> Result<(CallGuard, T), Status> {
        Ok((self.lifecycle.enter(purpose)?, request.into_inner()))
    }

    /// Answers a call that only works on files, in one trip to the blocking pool.
    async fn answer<T: Send + 'static>(
        &self,
        guard: CallGuard,
        context: Option<api::Context>,
        work: impl FnOnce(Operation) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        let services = self.clone();
        let answered = blocking(move || {
            let _guard = guard;
            work(Operation::new(services, context, Console::unattended())?)
        });
        Ok(Response::new(answered.await?))
    }

    async fn operation(
        &self,
        context: Option<api::Context>,
        console: Console,
    ) -> Result<Operation> {
        let services = self.clone();
        blocking(move || Operation::new(services, context, console)).await
    }
}

fn reflection() -> tonic_reflection::server::Builder<'static> {
    tonic_reflection::server::Builder::configure()
        .register_encoded_file_descriptor_set(api::DESCRIPTOR)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
}

impl Operation {
    /// It reads files, so call it off the async workers.
    fn new(services: Services, context: Option<api::Context>, console: Console) -> Result<Self> {
        let operation = Self { services, caller: Arc::new(convert::caller(context)?), console };
        operation.follow_linked_saves();
        Ok(operation)
    }

    /// A client that serves itself ends with its command, and so follows nothing.
    fn follow_linked_saves(&self) {
        if self.services.socket.is_some() {
            self.services.linked_saves.follow(self.store());
        }
    }

    fn snapshot(&self) -> Arc<crate::registry::Snapshot> {
        self.services.registry.snapshot(&self.caller.workspace)
    }

    fn store(&self) -> Store {
        let folder = self.services.folder.path();
        Store {
            registry: self.services.registry.clone(),
            caller: self.caller.clone(),
            console: self.console.clone(),
            scratch: folder.join("scratch"),
            receipts: Receipts(folder.join("receipts")),
        }
    }

    fn context(&self) -> RequestContext {
        RequestContext {
            permissions: self.services.permissions.clone(),
            registry: self.services.registry.clone(),
            caller: self.caller.clone(),
            console: self.console.clone(),
            session: RequestContext::new_session_id(),
            agent: None,
        }
    }
}
