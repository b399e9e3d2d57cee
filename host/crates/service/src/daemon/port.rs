//! A listening port that moves when the config says so.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Default)]
pub struct ListeningPort(Option<BoundPort>);

struct BoundPort {
    /// The address as the config has it, where the port may be 0.
    wanted: String,
    address: SocketAddr,
    serving: JoinHandle<()>,
}

impl ListeningPort {
    /// The old listener closes first, since the two may share a port. If the new one fails, the old one is opened
    /// again.
    pub async fn reconfigure<F>(
        &mut self,
        wanted: Option<&str>,
        serve: impl Fn(TcpListener) -> F,
    ) -> io::Result<Option<SocketAddr>>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if self.0.as_ref().map(|open| open.wanted.as_str()) != wanted {
            let earlier = self.close().await;
            if let Some(wanted) = wanted
                && let Err(error) = self.open(wanted, wanted, &serve).await
            {
                if let Some((wanted, address)) = earlier {
                    let _ = self.open(&wanted, &address.to_string(), &serve).await;
                }
                return Err(error);
            }
        }
        Ok(self.0.as_ref().map(|open| open.address))
    }

    async fn open<F>(&mut self, wanted: &str, address: &str, serve: impl Fn(TcpListener) -> F) -> io::Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await?;
        self.0 = Some(BoundPort {
            wanted: wanted.into(),
            address: listener.local_addr()?,
            serving: tokio::spawn(serve(listener)),
        });
        Ok(())
    }

    async fn close(&mut self) -> Option<(String, SocketAddr)> {
        let BoundPort { wanted, address, serving } = self.0.take()?;
        serving.abort();
        let _ = serving.await;
        Some((wanted, address))
    }
}
