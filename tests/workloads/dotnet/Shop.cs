// An ASP.NET Core service on the port that it is given: routing, MVC with model binding and
// validation, authorization, LINQ, regular expressions and JSON.
using System;
using System.Collections.Generic;
using System.ComponentModel.DataAnnotations;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.Services.AddControllers();
var app = builder.Build();
app.UseAuthorization();
app.MapControllers();
app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine("ready"));
app.Run($"http://127.0.0.1:{args[0]}");

public record Item(int Id, string Name, decimal Price, string[] Tags);

public record Line([Range(0, 999)] int Id, [Range(1, 99)] int Count, [Required] string Note);

[ApiController]
[Route("shop")]
public class ShopController : ControllerBase
{
    static readonly Regex Wanted = new(@"\b(tea|pot)-\d*[05]\b", RegexOptions.Compiled);
    static readonly List<Item> Items = Enumerable.Range(0, 400)
        .Select(id => new Item(id, $"green tea-{id * 7919 % 1000}", id * 37 % 100 + 0.99m, ["new", $"shelf {id % 9}"]))
        .ToList();

    [HttpGet("search/{shelf:int}")]
    public async Task<IEnumerable<Item>> Search(int shelf, [FromQuery] int limit)
    {
        await Task.Yield();
        return Items.Where(item => item.Id % 9 == shelf || Wanted.IsMatch(item.Name))
            .OrderBy(item => item.Price).Take(limit).ToList();
    }

    [HttpPost("order")]
    public object Order(List<Line> lines) =>
        new { Total = lines.Sum(line => Items[line.Id].Price * line.Count), Lines = lines };
}
