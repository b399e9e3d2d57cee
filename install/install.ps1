# Installs a release of copilotd, once its signature has been checked. `cargo xtask dist` fills in $releases and $key.
# COPILOTD_UPDATE_SOURCE names another address or folder of releases.
[CmdletBinding()]
param([switch] $PreRelease, [string] $Version, [string] $Prefix = "$env:LOCALAPPDATA\Programs\copilotd", [switch] $KeepPath)

# In a scope of its own, since `iex` runs this in the user's.
& {
    $releases = '@RELEASES@'
    $key = '@KEY@'
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'

    if ($key.StartsWith('@')) { throw "This is the template of the installer. Use a release's, which ``cargo xtask dist`` makes." }
    $source = $(if ($env:COPILOTD_UPDATE_SOURCE) { $env:COPILOTD_UPDATE_SOURCE } else { $releases }).TrimEnd('/')
    if (-not $source) { throw 'This installer does not know where releases are. Set COPILOTD_UPDATE_SOURCE to their address or folder.' }
    $isAddress = $source.Contains('://')
    if ($isAddress -and $source -notmatch '^(https://|http://127\.0\.0\.1:\d+(/|$))') { throw 'Only an https address will do.' }
    if (-not $isAddress) { $source = Convert-Path -LiteralPath $source }
    if (-not (Get-Command ssh-keygen -ErrorAction Ignore)) { throw 'ssh-keygen is not on the PATH. Add the OpenSSH client under Optional features.' }
    # Windows on ARM runs it too.
    $target = 'x86_64-windows'
    $Prefix = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($Prefix)
    $scratch = [IO.Directory]::CreateDirectory((Join-Path ([IO.Path]::GetTempPath()) ([Guid]::NewGuid()))).FullName

    function Get-File([string] $Name, [string] $As) {
        $file = Join-Path $scratch $As
        try {
            if ($isAddress) { Invoke-WebRequest -UseBasicParsing -Uri "$source/$Name" -OutFile $file }
            else { Copy-Item -LiteralPath (Join-Path $source $Name) -Destination $file }
        } catch { throw "$Name cannot be read from the source of releases: $($_.Exception.Message)" }
        $file
    }

    function Assert-Release([bool] $Holds, [string] $Otherwise) {
        if (-not $Holds) { throw "Version $Version is refused: $Otherwise. Nothing was installed." }
    }

    try {
        $channel = if ($PreRelease) { 'pre-release' } else { 'stable' }
        if (-not $Version) { $Version = [IO.File]::ReadAllText((Get-File "channels/$channel" 'newest')) }
        $Version = $Version.Trim().TrimStart('v')
        if ($Version -notmatch '^\d[0-9A-Za-z.+-]*$') { throw 'That is no version. Name one such as 1.2.3.' }

        $name = "v$Version/copilotd-$target"
        $statement = Get-File "$name.txt" 'statement'
        $null = Get-File "$name.txt.sig" 'signature'
        [IO.File]::WriteAllText((Join-Path $scratch 'signers'), "release $key`n")
        # A pipe would change the line endings.
        $check = Start-Process ssh-keygen '-q -Y verify -f signers -I release -n copilotd-release -s signature' `
            -WorkingDirectory $scratch -RedirectStandardInput $statement -NoNewWindow -Wait -PassThru
        Assert-Release ($check.ExitCode -eq 0) "its signature was not made for it with this installer's key"
        $signed = [IO.File]::ReadAllLines($statement)
        Assert-Release ($signed -ccontains "version $Version") 'its signature is for another version'
        Assert-Release ($signed -ccontains "target $target") 'its signature is for another target'
        $archive = Get-File "$name.tar.gz" 'archive'
        Assert-Release ($signed -contains "sha256 $((Get-FileHash -LiteralPath $archive).Hash)") 'its archive is not the one that was signed'
        # By a relative name, which git's tar does not take for a host's.
        $unpack = Start-Process tar '-xzf archive' -WorkingDirectory $scratch -NoNewWindow -Wait -PassThru
        Assert-Release ($unpack.ExitCode -eq 0) 'its archive cannot be unpacked'
        $runs = try { $null = & (Join-Path $scratch 'bin/copilotd.exe') --version; $LASTEXITCODE -eq 0 } catch { $false }
        Assert-Release $runs 'it does not run here'

        $bin = [IO.Directory]::CreateDirectory((Join-Path $Prefix 'bin')).FullName
        $program = Join-Path $bin 'copilotd.exe'
        Copy-Item -LiteralPath (Join-Path $scratch 'share') -Destination $Prefix -Recurse -Force
        [IO.File]::Copy((Join-Path $scratch 'bin/copilotd.exe'), "$program.part-new-$PID", $true)
        [IO.File]::WriteAllText("$program.release", "format 1`nkey $key`nsource $source`n")
        # A running program can be renamed but not replaced. The daemon's next start removes it.
        if ([IO.File]::Exists($program)) { [IO.File]::Move($program, "$program.part-$([Guid]::NewGuid())") }
        [IO.File]::Move("$program.part-new-$PID", $program)
    } finally {
        Remove-Item -LiteralPath $scratch -Recurse -Force
    }
    "Installed copilotd $Version as $program"

    if (-not $KeepPath -and ($env:Path -split ';') -notcontains $bin) {
        # Through the registry, since the other way would expand the variables in it.
        $variables = [Microsoft.Win32.Registry]::CurrentUser.OpenSubKey('Environment', $true)
        $path = $variables.GetValue('Path', '', 'DoNotExpandEnvironmentNames')
        if (($path -split ';') -notcontains $bin) { $variables.SetValue('Path', "$bin;$path", 'ExpandString') }
        # Removing a variable that is not there tells the desktop to read them all again.
        [Environment]::SetEnvironmentVariable('COPILOTD_INSTALLING', [NullString]::Value, 'User')
        $env:Path = "$bin;$env:Path"
        "Added $bin to your PATH."
    }
}
