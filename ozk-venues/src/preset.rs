use std::fmt;
use std::str::FromStr;

use ozk_pipeline::{Bucket, Category, Error, SafeText, Verbatim, code};

use crate::presets::{Dialect, binance::Binance, bybit::Bybit, kraken::Kraken, okx::Okx};

/// A venue that ozk knows how to talk to.
///
/// It parses from its [name](Self::as_str) in any letter case, with `_` or `-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preset {
    /// `binance-spot`
    BinanceSpot,
    /// `binance-spot-testnet`
    BinanceSpotTestnet,
    /// `binance-usdm`: USD-margined futures.
    BinanceUsdm,
    /// `binance-usdm-testnet`
    BinanceUsdmTestnet,
    /// `okx`
    Okx,
    /// `okx-demo`: OKX's demo trading.
    OkxDemo,
    /// `bybit`
    Bybit,
    /// `bybit-testnet`
    BybitTestnet,
    /// `kraken`: spot.
    Kraken,
}

/// Where a venue expects the parameters of a POST.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParamStyle {
    /// In the query: use [`param`](crate::RequestBuilder::param).
    Query,
    /// In a form: use [`form_param`](crate::RequestBuilder::form_param). A signed request's
    /// [`param`](crate::RequestBuilder::param)s are moved there too.
    Form,
    /// In a JSON body: use [`json`](crate::RequestBuilder::json).
    Json,
}

impl Preset {
    /// Every preset.
    pub const ALL: &'static [Self] = &[
        Self::BinanceSpot,
        Self::BinanceSpotTestnet,
        Self::BinanceUsdm,
        Self::BinanceUsdmTestnet,
        Self::Okx,
        Self::OkxDemo,
        Self::Bybit,
        Self::BybitTestnet,
        Self::Kraken,
    ];

    /// The stable name, such as `binance-usdm`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BinanceSpot => "binance-spot",
            Self::BinanceSpotTestnet => "binance-spot-testnet",
            Self::BinanceUsdm => "binance-usdm",
            Self::BinanceUsdmTestnet => "binance-usdm-testnet",
            Self::Okx => "okx",
            Self::OkxDemo => "okx-demo",
            Self::Bybit => "bybit",
            Self::BybitTestnet => "bybit-testnet",
            Self::Kraken => "kraken",
        }
    }

    /// The venue's address.
    pub fn base_url(self) -> &'static str {
        match self {
            Self::BinanceSpot => "https://api.binance.com",
            Self::BinanceSpotTestnet => "https://testnet.binance.vision",
            Self::BinanceUsdm => "https://fapi.binance.com",
            Self::BinanceUsdmTestnet => "https://testnet.binancefuture.com",
            Self::Okx | Self::OkxDemo => "https://www.okx.com",
            Self::Bybit => "https://api.bybit.com",
            Self::BybitTestnet => "https://api-testnet.bybit.com",
            Self::Kraken => "https://api.kraken.com",
        }
    }

    /// The venue's limits for an ordinary account.
    pub fn buckets(self) -> Vec<Bucket> {
        self.dialect().buckets()
    }

    /// Where the venue expects the parameters of a POST.
    pub fn param_style(self) -> ParamStyle {
        self.dialect().param_style()
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::BinanceSpot | Self::BinanceSpotTestnet => &Binance::Spot,
            Self::BinanceUsdm | Self::BinanceUsdmTestnet => &Binance::Usdm,
            Self::Okx | Self::OkxDemo => &Okx,
            Self::Bybit | Self::BybitTestnet => &Bybit,
            Self::Kraken => &Kraken,
        }
    }

    pub(crate) fn binance(self) -> Option<Binance> {
        match self {
            Self::BinanceSpot | Self::BinanceSpotTestnet => Some(Binance::Spot),
            Self::BinanceUsdm | Self::BinanceUsdmTestnet => Some(Binance::Usdm),
            _ => None,
        }
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Preset {
    type Err = Error;

    /// The error lists the names, and does not quote the text, which may be a misplaced secret.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().replace('_', "-");
        let mut all = Self::ALL.iter().copied();
        all.find(|preset| preset.as_str().eq_ignore_ascii_case(&name))
            .ok_or_else(|| {
                let names: Vec<_> = Self::ALL.iter().map(|preset| preset.as_str()).collect();
                let cause = format!("`venue` must be one of {}", names.join(", "));
                let cause = SafeText::new(&Verbatim, cause);
                Error::new(code::INVALID_OPTION, Category::Validation, cause)
            })
    }
}
